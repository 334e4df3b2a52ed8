file(GLOB tests CONFIGURE_DEPENDS *_test.cpp)
add_executable(redlock_tests contract.cpp names.cpp ${tests})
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

foreach(way IN ITEMS cluster sentinel quorum client tls context queued dialect fake async_fake
    async_cluster async_sentinel async_quorum async_client async_tls)
  redlock_add_group(redlock_tests contract.${way} "Every/*/${way}_*")
endforeach()
redlock_add_suites(redlock_tests "Every/*" ${tests})
# These wait longest, so they start first.
set_tests_properties(Renewal Sentinel SplitBrainPartition Watching others PROPERTIES COST 50)
# Unlike the other tests, these keep a core busy.
set_tests_properties(Crowd AsyncCalls PROPERTIES PROCESSORS 3)
