add_executable(redlock_bench EXCLUDE_FROM_ALL contention.cpp contest.cpp crowds.cpp main.cpp
  round_trips.cpp scale.cpp uncontended.cpp waiters.cpp watch.cpp)
target_link_libraries(redlock_bench PRIVATE redlock_support redlock::tls)
target_compile_definitions(redlock_bench PRIVATE
  REDLOCK_PYTHON="${REDLOCK_PYTHON}" REDLOCK_BENCH="${CMAKE_CURRENT_SOURCE_DIR}")
set_target_properties(redlock_bench PROPERTIES UNITY_BUILD ON)
