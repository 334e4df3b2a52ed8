# Tests that run the command, the examples and consumers' builds, as their users do.
add_executable(redlock_program_tests
  command_test.cpp command_job_test.cpp command_terminal_test.cpp command_url_test.cpp
  command_wait_test.cpp command_inspect_test.cpp command_start_test.cpp command_words_test.cpp
  command_holds_test.cpp examples_test.cpp recipes_test.cpp package_test.cpp)
target_link_libraries(redlock_program_tests PRIVATE redlock_support GTest::gtest_main)
target_include_directories(redlock_program_tests PRIVATE ${PROJECT_SOURCE_DIR}/examples)
set_target_properties(redlock_program_tests PROPERTIES UNITY_BUILD ON)
target_compile_definitions(redlock_program_tests PRIVATE
  REDLOCK_SOURCE="${PROJECT_SOURCE_DIR}" REDLOCK_EXAMPLES="${PROJECT_BINARY_DIR}/examples"
  REDLOCK_CMAKE="${CMAKE_COMMAND}" REDLOCK_COMPILER="${CMAKE_CXX_COMPILER}"
  REDLOCK_PYTHON="${REDLOCK_PYTHON}")

# These tests mostly compile, so they run side by side, and most of them only with tests/run --all.
set(quick "Package.One*:Package.*Missing:Package.*OlderStandard*")
redlock_add_group(redlock_program_tests Package.quick "${quick}")
redlock_add_group(redlock_program_tests Package.CMake "Package.*Find*:Package.Fetch*-${quick}")
redlock_add_group(redlock_program_tests Package.others "Package.*-*Find*:*Fetch*:${quick}")
set_tests_properties(Package.quick Package.CMake Package.others PROPERTIES COST 100 TIMEOUT 1500)
redlock_mark_slow(GROUPS Package.CMake Package.others)

if(REDLOCK_BUILD_EXAMPLES)
  foreach(group IN ITEMS Command CommandJob CommandTerminal CommandUrl CommandWait CommandInspect
      CommandStart CommandWords CommandHolds Examples Recipes)
    redlock_add_group(redlock_program_tests ${group} "${group}.*")
  endforeach()
  set_tests_properties(CommandJob PROPERTIES COST 50) # It waits long, so it starts early.
endif()
