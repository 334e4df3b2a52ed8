find_package(CLI11 QUIET)
if(NOT CLI11_FOUND)
  message(STATUS "redlock: the command is left out, because it needs CLI11 (Debian: libcli11-dev)")
  return()
endif()

add_executable(redlock_cli
  arguments.cpp check.cpp connect.cpp describe.cpp environment.cpp help.cpp inspect.cpp job.cpp
  list.cpp main.cpp password_file.cpp release.cpp run.cpp signals.cpp supervise.cpp terminal.cpp
  wait.cpp wait_report.cpp watch.cpp)
set_target_properties(redlock_cli PROPERTIES OUTPUT_NAME redlock UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(redlock_cli PRIVATE ${REDLOCK_OWN_TARGET} redlock_warnings CLI11::CLI11)
target_compile_definitions(redlock_cli PRIVATE REDLOCK_VERSION="${PROJECT_VERSION}")
if(TARGET redlock::tls)
  target_link_libraries(redlock_cli PRIVATE redlock::tls)
  target_compile_definitions(redlock_cli PRIVATE REDLOCK_CLI_TLS)
endif()
install(TARGETS redlock_cli)
install(FILES redlock.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
