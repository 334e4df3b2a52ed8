# The state machines, walked through replies and times with no server.
add_executable(redlock_machine_tests
  acquire_test.cpp fence_test.cpp prober_test.cpp release_test.cpp renew_test.cpp request_test.cpp
  wait_lines_test.cpp)
target_include_directories(redlock_machine_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(redlock_machine_tests PRIVATE redlock::redlock redlock_warnings GTest::gtest_main)
set_target_properties(redlock_machine_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
redlock_add_group(redlock_machine_tests Machines "*")
