add_executable(redlock_property_tests
  backoff_test.cpp validity_test.cpp majority_test.cpp slots_test.cpp url_test.cpp
  server_errors_test.cpp server_state_test.cpp reply_limit_test.cpp
  election_test.cpp)
target_link_libraries(redlock_property_tests PRIVATE
  redlock_support GTest::gtest_main ${RAPIDCHECK_LIBRARY})
set_target_properties(redlock_property_tests PROPERTIES UNITY_BUILD ON)
redlock_add_group(redlock_property_tests Properties "*")
set_tests_properties(Properties PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1 max_success=2000")
