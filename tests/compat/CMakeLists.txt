# Tests of today's headers against the past releases. tests/compat/run builds and runs them.
add_executable(redlock_compat_tests EXCLUDE_FROM_ALL old_programs_test.cpp shared_keys_test.cpp new_holds_test.cpp)
target_link_libraries(redlock_compat_tests PRIVATE redlock_support GTest::gtest_main)
set_target_properties(redlock_compat_tests PROPERTIES UNITY_BUILD ON)
target_compile_definitions(redlock_compat_tests PRIVATE
  REDLOCK_RELEASES="${CMAKE_CURRENT_BINARY_DIR}" REDLOCK_EXAMPLES="${PROJECT_BINARY_DIR}/examples"
  REDLOCK_PYTHON="${REDLOCK_PYTHON}")

add_executable(redlock_today_peer EXCLUDE_FROM_ALL peer.cpp)
target_link_libraries(redlock_today_peer PRIVATE redlock::redlock redlock_warnings)

if(NOT REDLOCK_PAST_RELEASES)
  return()
endif()

add_custom_target(redlock_compat)
add_dependencies(redlock_compat redlock_compat_tests redlock_today_peer)

# Builds a program of a past release against today's library, as VERSION/NAME.
function(redlock_add_old_program version name)
  set(target redlock_${version}_${name})
  add_executable(${target} EXCLUDE_FROM_ALL ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${version})
  target_compile_options(${target} PRIVATE -Wall -Wextra -Werror)
  target_link_libraries(${target} PRIVATE ${REDLOCK_OWN_TARGET} redlock_asio_coroutines)
  add_dependencies(redlock_compat ${target})
endfunction()

find_package(CLI11 REQUIRED)
foreach(release IN LISTS REDLOCK_PAST_RELEASES)
  cmake_path(GET release FILENAME version)

  # An old peer must not link redlock::redlock, which would put today's headers on its include path.
  set(peer redlock_${version}_peer)
  add_executable(${peer} EXCLUDE_FROM_ALL peer.cpp)
  target_include_directories(${peer} PRIVATE ${release}/include)
  target_compile_features(${peer} PRIVATE cxx_std_20)
  target_link_libraries(${peer} PRIVATE redlock::detail::hiredis Threads::Threads)
  add_dependencies(redlock_compat ${peer})

  file(GLOB examples ${release}/examples/*.cpp)
  foreach(source IN LISTS examples)
    cmake_path(GET source STEM name)
    redlock_add_old_program(${version} ${name} ${source})
  endforeach()

  file(GLOB command_sources ${release}/examples/cli/*.cpp)
  redlock_add_old_program(${version} redlock ${command_sources})
  set(command redlock_${version}_redlock)
  set_target_properties(${command} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(${command} PRIVATE redlock::tls CLI11::CLI11)
  target_compile_definitions(${command} PRIVATE REDLOCK_VERSION="${version}" REDLOCK_CLI_TLS)
endforeach()
