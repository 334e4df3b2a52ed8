# Compares the model with real servers. tests/sim/redis/run builds and runs it.
add_library(redlock_shared_clock MODULE preload.cpp)
target_include_directories(redlock_shared_clock PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_features(redlock_shared_clock PRIVATE cxx_std_20)
target_link_libraries(redlock_shared_clock PRIVATE redlock_warnings)

# With redlock_support in place of these few files, it would wait for the whole library to compile.
set(support certificates.cpp deployment.cpp port.cpp process.cpp redis.cpp)
list(TRANSFORM support PREPEND ${PROJECT_SOURCE_DIR}/tests/support/)
add_library(redlock_agreement_tests OBJECT lag_test.cpp library_requests.cpp programs.cpp
  random_test.cpp scenario_test.cpp twins.cpp ${support})
target_include_directories(redlock_agreement_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(redlock_agreement_tests PUBLIC redlock::tls redlock_warnings GTest::gtest_main)
target_compile_definitions(redlock_agreement_tests PRIVATE
  REDLOCK_CLOCK_PRELOAD="$<TARGET_FILE:redlock_shared_clock>")
set_target_properties(redlock_agreement_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 6)

add_executable(redlock_agreement_lua54)
target_link_libraries(redlock_agreement_lua54 PRIVATE redlock_agreement_tests redlock_sim_redis_lua54)
add_executable(redlock_agreement)
target_link_libraries(redlock_agreement PRIVATE redlock_agreement_tests redlock_sim_redis)
add_dependencies(redlock_agreement redlock_shared_clock redlock_agreement_lua54)
