find_package(GTest)
find_library(RAPIDCHECK_LIBRARY rapidcheck)
# The system's Python comes first, because that is where python3-redis is.
find_program(REDLOCK_PYTHON python3 HINTS /usr/bin)
if(NOT GTest_FOUND OR NOT RAPIDCHECK_LIBRARY OR NOT REDLOCK_PYTHON OR NOT TARGET redlock::tls)
  message(FATAL_ERROR "redlock's tests need GoogleTest, RapidCheck, Python and OpenSSL. tests/run "
    "installs them. To build without tests, pass -DREDLOCK_BUILD_TESTS=OFF.")
endif()

# One CTest entry for the tests of `program` that match `filter`. They share servers, or run in turn.
# Its output names each test as it starts, so a group that times out shows which one hung.
function(redlock_add_group program name filter)
  add_test(NAME ${name} COMMAND ${program} --gtest_filter=${filter})
  set_tests_properties(${name} PROPERTIES
    LABELS ${program} TIMEOUT 600 FAIL_REGULAR_EXPRESSION " 0 tests from")
endfunction()

# A group for each test suite in the source files that follow, and one for whatever else `program`
# has, such as tests with parameters. The tests that match `grouped` have their groups already.
function(redlock_add_suites program grouped)
  set(suites)
  foreach(file IN LISTS ARGN)
    file(STRINGS ${file} lines REGEX "^TEST(_F)?\\(")
    list(TRANSFORM lines REPLACE "^[A-Z_]+\\(([A-Za-z0-9]+),.*" "\\1")
    list(APPEND suites ${lines})
  endforeach()
  list(REMOVE_DUPLICATES suites)
  foreach(suite IN LISTS suites)
    redlock_add_group(${program} ${suite} "${suite}.*")
    string(APPEND grouped ":${suite}.*")
  endforeach()
  redlock_add_group(${program} others "-${grouped}")
endfunction()

# Leaves these programs and groups, which are slow to build or to run, to tests/run --all.
add_custom_target(redlock_slow_tests)
function(redlock_mark_slow)
  cmake_parse_arguments(slow "" "" "TARGETS;GROUPS" ${ARGN})
  foreach(target IN LISTS slow_TARGETS)
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
    add_dependencies(redlock_slow_tests ${target})
  endforeach()
  set_property(TEST ${slow_GROUPS} APPEND PROPERTY LABELS slow)
endfunction()

set(REDLOCK_PAST_RELEASES "" CACHE STRING "Directories, named by version, of include/ and examples/")
mark_as_advanced(REDLOCK_PAST_RELEASES)

add_subdirectory(support)
add_subdirectory(machines)
add_subdirectory(suite)
add_subdirectory(guest)
add_subdirectory(asio)
add_subdirectory(programs)
add_subdirectory(docs)
add_subdirectory(properties)
add_subdirectory(fuzz)
add_subdirectory(sim EXCLUDE_FROM_ALL)
add_subdirectory(torture)
add_subdirectory(bench)
add_subdirectory(compat)
add_subdirectory(windows/host)
add_subdirectory(builds)
