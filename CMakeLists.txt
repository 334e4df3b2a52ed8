cmake_minimum_required(VERSION 3.21)
project(redlock VERSION 0.3.0 LANGUAGES CXX)

# The tests and the command need POSIX.
set(build_programs OFF)
if(PROJECT_IS_TOP_LEVEL AND NOT WIN32)
  set(build_programs ON)
endif()
option(REDLOCK_BUILD_TESTS "Build redlock's tests" ${build_programs})
option(REDLOCK_BUILD_EXAMPLES "Build redlock's examples and command" ${build_programs})
option(REDLOCK_INSTALL "Install redlock with the rest of the project" ON)
option(REDLOCK_TLS "Look for OpenSSL, and define redlock::tls if it is there" ON)

include(GNUInstallDirs)
find_package(Threads REQUIRED)
include(cmake/redlockHiredis.cmake)
# A parent project has until its last line to bring a hiredis.
_redlock_find_hiredis(missing_so_far)
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _redlock_require_hiredis)

add_library(redlock INTERFACE)
add_library(redlock::redlock ALIAS redlock)
target_include_directories(redlock INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(redlock INTERFACE cxx_std_20)
target_link_libraries(redlock INTERFACE redlock::detail::hiredis Threads::Threads)
if(WIN32)
  target_link_libraries(redlock INTERFACE ws2_32 bcrypt)
  # Unoptimised, a Client has more inline functions than a plain object file has sections.
  target_compile_options(redlock INTERFACE
    $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wa$<COMMA>-mbig-obj> $<$<COMPILE_LANG_AND_ID:CXX,MSVC>:/bigobj>)
endif()

include(cmake/redlockCompiled.cmake)

if(REDLOCK_TLS)
  find_package(OpenSSL QUIET)
endif()
if(REDLOCK_TLS AND OpenSSL_FOUND)
  add_library(redlock_tls INTERFACE)
  add_library(redlock::tls ALIAS redlock_tls)
  target_link_libraries(redlock_tls INTERFACE redlock OpenSSL::SSL)
endif()

if(REDLOCK_INSTALL)
  include(cmake/install.cmake)
endif()

if(REDLOCK_BUILD_EXAMPLES OR REDLOCK_BUILD_TESTS)
  include(cmake/warnings.cmake)
  target_link_libraries(redlock_compiled PRIVATE redlock_warnings)
  # The form of the library that the project's own programs use.
  set(REDLOCK_OWN_TARGET redlock::compiled CACHE STRING "redlock::compiled or redlock::redlock")
endif()
if(REDLOCK_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(REDLOCK_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
