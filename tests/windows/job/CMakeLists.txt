add_executable(job job.cpp declarations.cpp)
target_link_libraries(job PRIVATE redlock::redlock redlock_warnings)
set_target_properties(job PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
