# Real servers, processes and a fault proxy, for the tests and the benchmarks.
add_library(redlock_support STATIC
  certificates.cpp deployment.cpp failover.cpp monitor.cpp port.cpp process.cpp proxy.cpp
  redis.cpp sentinels.cpp twemproxy.cpp)
target_include_directories(redlock_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(redlock_support PUBLIC ${REDLOCK_OWN_TARGET} redlock_warnings)
set_target_properties(redlock_support PROPERTIES UNITY_BUILD ON)
