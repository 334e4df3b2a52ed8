add_executable(redlock_tests
  contract.cpp contract_holding_test.cpp contract_fault_test.cpp contract_process_test.cpp
  mutex_test.cpp borrowed_test.cpp client_test.cpp renewal_test.cpp tls_test.cpp
  queue_test.cpp queue_fault_test.cpp replicas_test.cpp cluster_test.cpp sentinel_test.cpp
  quorum_test.cpp family_test.cpp acquire_all_test.cpp interop_test.cpp format_test.cpp
  async_test.cpp crowd_test.cpp operating_test.cpp guest_test.cpp watch_test.cpp
  names.cpp names_test.cpp hosted_test.cpp url_test.cpp credentials_test.cpp announced_test.cpp
  split_brain_test.cpp promotion_test.cpp replacement_test.cpp rolling_restart_test.cpp
  proxied_test.cpp check_test.cpp early_claim_test.cpp local_handover_test.cpp turns_test.cpp
  min_hold_test.cpp many_permits_test.cpp downgrade_test.cpp fake_test.cpp list_test.cpp)
target_link_libraries(redlock_tests PRIVATE redlock_support redlock::tls GTest::gmock GTest::gtest_main
  ${CMAKE_DL_LIBS})
# Most of the time goes on the library's and GoogleTest's headers, so files are compiled together.
set_target_properties(redlock_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 10)

# faketime preloads a library, which a sanitizer's runtime does not allow.
add_executable(redlock_skewed_holder skewed_holder.cpp)
target_link_libraries(redlock_skewed_holder PRIVATE redlock::redlock redlock_warnings)
target_compile_options(redlock_skewed_holder PRIVATE -fno-sanitize=all)
target_link_options(redlock_skewed_holder PRIVATE -fno-sanitize=all)
add_dependencies(redlock_tests redlock_skewed_holder)
target_compile_definitions(redlock_tests PRIVATE
  REDLOCK_SKEWED_HOLDER="$<TARGET_FILE:redlock_skewed_holder>"
  REDLOCK_PYTHON="${REDLOCK_PYTHON}" REDLOCK_SOURCE="${PROJECT_SOURCE_DIR}")

foreach(way IN ITEMS cluster sentinel quorum client tls context queued fake async_fake
    async_cluster async_sentinel async_quorum async_client async_tls)
  redlock_add_group(redlock_tests contract.${way} "Every/*/${way}_*")
endforeach()
set(others "-Every/*")
foreach(group IN ITEMS Cluster Sentinel Quorum Client Renewal Queue Crowd AsyncCalls Operating Name Hosted
    Watching SplitBrain Promotion Replacement RollingRestart Proxied Check List)
  redlock_add_group(redlock_tests ${group} "${group}*")
  string(APPEND others ":${group}*")
endforeach()
# Unlike the other tests, these keep a core busy.
set_tests_properties(Crowd AsyncCalls PROPERTIES PROCESSORS 3)
redlock_add_group(redlock_tests others "${others}")
