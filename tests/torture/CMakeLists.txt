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

if(NOT REDLOCK_PAST_RELEASES)
  return()
endif()

add_executable(redlock_torture EXCLUDE_FROM_ALL)
target_link_libraries(redlock_torture PRIVATE redlock_torture_parts)

# The same worker on each past release's headers. Its namespace is renamed, so that one program can
# have them all. It must not link redlock::redlock, which would bring today's headers.
foreach(release IN LISTS REDLOCK_PAST_RELEASES)
  string(REGEX REPLACE ".*/([0-9]+)\\.([0-9]+)\\.0$" "v\\1_\\2" name ${release})
  set(worker redlock_${name}_worker)
  add_library(${worker} OBJECT EXCLUDE_FROM_ALL worker.cpp)
  target_include_directories(${worker} PRIVATE ${release}/include ${PROJECT_SOURCE_DIR}/tests)
  target_compile_definitions(${worker} PRIVATE TORTURE_PAST_RELEASE=${name} redlock=redlock_${name})
  target_compile_features(${worker} PRIVATE cxx_std_20)
  target_link_libraries(${worker} PRIVATE redlock::detail::hiredis Threads::Threads)
  target_link_libraries(redlock_torture PRIVATE ${worker})
endforeach()
