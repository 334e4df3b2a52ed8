# Tests of today's headers against the first release. tests/compat/run builds and runs them.
add_executable(redlock_compat_tests EXCLUDE_FROM_ALL old_programs_test.cpp shared_keys_test.cpp new_holds_test.cpp)
target_link_libraries(redlock_compat_tests PRIVATE redlock_support GTest::gtest_main)
set_target_properties(redlock_compat_tests PROPERTIES UNITY_BUILD ON)
target_compile_definitions(redlock_compat_tests PRIVATE
  REDLOCK_PEERS="${CMAKE_CURRENT_BINARY_DIR}" REDLOCK_EXAMPLES="${CMAKE_CURRENT_BINARY_DIR}/examples")

add_executable(redlock_new_peer EXCLUDE_FROM_ALL peer.cpp)
target_link_libraries(redlock_new_peer PRIVATE redlock::redlock redlock_warnings)

if(NOT REDLOCK_FIRST_RELEASE)
  return()
endif()

# The old peer must not link redlock::redlock, which would put today's headers on its include path.
add_executable(redlock_old_peer EXCLUDE_FROM_ALL peer.cpp)
target_include_directories(redlock_old_peer PRIVATE ${REDLOCK_FIRST_RELEASE}/include)
target_compile_features(redlock_old_peer PRIVATE cxx_std_20)
target_link_libraries(redlock_old_peer PRIVATE redlock::detail::hiredis Threads::Threads)

add_custom_target(redlock_compat)
add_dependencies(redlock_compat redlock_compat_tests redlock_new_peer redlock_old_peer)

# Builds a program of the first release against today's headers, as redlock_old_NAME.
function(redlock_add_old_program name directory)
  add_executable(redlock_old_${name} EXCLUDE_FROM_ALL ${ARGN})
  set_target_properties(redlock_old_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${directory})
  target_compile_options(redlock_old_${name} PRIVATE -Wall -Wextra -Werror)
  target_link_libraries(redlock_old_${name} PRIVATE redlock::redlock)
  add_dependencies(redlock_compat redlock_old_${name})
endfunction()

file(GLOB examples ${REDLOCK_FIRST_RELEASE}/examples/*.cpp)
foreach(source IN LISTS examples)
  cmake_path(GET source STEM name)
  redlock_add_old_program(${name} examples ${source})
endforeach()

find_package(CLI11 REQUIRED)
file(GLOB command_sources ${REDLOCK_FIRST_RELEASE}/examples/cli/*.cpp)
redlock_add_old_program(cli examples/cli ${command_sources})
set_target_properties(redlock_old_cli PROPERTIES
  OUTPUT_NAME redlock UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(redlock_old_cli PRIVATE redlock::tls CLI11::CLI11)
target_compile_definitions(redlock_old_cli PRIVATE REDLOCK_VERSION="0.1.0" REDLOCK_CLI_TLS)
