# Users' builds in other surroundings than ours. tests/builds/run builds and runs these tests.
add_executable(redlock_build_tests EXCLUDE_FROM_ALL hiredis_test.cpp managers_test.cpp options_test.cpp)
target_link_libraries(redlock_build_tests PRIVATE redlock_support GTest::gtest_main)
set_target_properties(redlock_build_tests PROPERTIES UNITY_BUILD ON)
target_compile_definitions(redlock_build_tests PRIVATE
  REDLOCK_SOURCE="${PROJECT_SOURCE_DIR}" REDLOCK_EXAMPLES="${PROJECT_BINARY_DIR}/examples"
  REDLOCK_CMAKE="${CMAKE_COMMAND}" REDLOCK_COMPILER="${CMAKE_CXX_COMPILER}"
  REDLOCK_PYTHON="${REDLOCK_PYTHON}" REDLOCK_VERSION="${PROJECT_VERSION}")
