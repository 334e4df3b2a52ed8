add_executable(redlock_torture EXCLUDE_FROM_ALL checker.cpp history.cpp main.cpp schedule.cpp worker.cpp)
target_link_libraries(redlock_torture PRIVATE redlock_support redlock::tls)
set_target_properties(redlock_torture PROPERTIES UNITY_BUILD ON)
