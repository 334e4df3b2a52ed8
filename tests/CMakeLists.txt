find_package(GTest)
find_library(RAPIDCHECK_LIBRARY rapidcheck)
# The system's Python comes first, because that is where python3-redis is.
find_program(REDLOCK_PYTHON python3 HINTS /usr/bin)
if(NOT GTest_FOUND OR NOT RAPIDCHECK_LIBRARY OR NOT REDLOCK_PYTHON OR NOT TARGET redlock::tls)
  message(FATAL_ERROR "redlock's tests need GoogleTest, RapidCheck, Python and OpenSSL. tests/run "
    "installs them. To build without tests, pass -DREDLOCK_BUILD_TESTS=OFF.")
endif()

# One CTest entry for the tests of `program` that match `filter`. They share servers, or run in turn.
function(redlock_add_group program name filter)
  add_test(NAME ${name} COMMAND ${program} --gtest_filter=${filter} --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES
    LABELS ${program} TIMEOUT 600 FAIL_REGULAR_EXPRESSION " 0 tests from")
endfunction()

set(REDLOCK_FIRST_RELEASE "" CACHE PATH "The first release's include/ and examples/")
mark_as_advanced(REDLOCK_FIRST_RELEASE)

add_subdirectory(support)
add_subdirectory(machines)
add_subdirectory(suite)
add_subdirectory(guest)
add_subdirectory(asio)
add_subdirectory(programs)
add_subdirectory(docs)
add_subdirectory(properties)
add_subdirectory(fuzz)
add_subdirectory(torture)
add_subdirectory(bench)
add_subdirectory(compat)
