# The Linux side of the Windows tests. tests/windows/run builds and runs it.
add_executable(redlock_windows_host EXCLUDE_FROM_ALL host.cpp)
target_link_libraries(redlock_windows_host PRIVATE redlock_support)
