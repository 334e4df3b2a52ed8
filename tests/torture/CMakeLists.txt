# The checker's own tests are part of tests/run. tests/torture/run builds and runs the rest.
add_executable(redlock_checker_tests checker.cpp checker_test.cpp)
target_include_directories(redlock_checker_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_features(redlock_checker_tests PRIVATE cxx_std_20)
target_link_libraries(redlock_checker_tests PRIVATE redlock_warnings GTest::gtest_main)
redlock_add_group(redlock_checker_tests Checker Checker.*)

add_library(redlock_torture_parts OBJECT EXCLUDE_FROM_ALL
  backtrace.cpp checker.cpp crew.cpp failovers.cpp history.cpp main.cpp network.cpp outages.cpp
  schedule.cpp sets.cpp stage.cpp trial.cpp worker.cpp)
target_link_libraries(redlock_torture_parts PUBLIC redlock_support redlock::tls)
set_target_properties(redlock_torture_parts PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(worker.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(NOT REDLOCK_FIRST_RELEASE)
  return()
endif()

# The same worker on the first release's headers. Its namespace is renamed, so that one program can
# have both releases. It must not link redlock::redlock, which would bring today's headers.
add_library(redlock_old_worker OBJECT EXCLUDE_FROM_ALL worker.cpp)
target_include_directories(redlock_old_worker PRIVATE
  ${REDLOCK_FIRST_RELEASE}/include ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(redlock_old_worker PRIVATE TORTURE_FIRST_RELEASE redlock=redlock_0_1_0)
target_compile_features(redlock_old_worker PRIVATE cxx_std_20)
target_link_libraries(redlock_old_worker PRIVATE redlock::detail::hiredis Threads::Threads)

add_executable(redlock_torture EXCLUDE_FROM_ALL)
target_link_libraries(redlock_torture PRIVATE redlock_torture_parts redlock_old_worker)
