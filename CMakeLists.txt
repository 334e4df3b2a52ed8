cmake_minimum_required(VERSION 3.21)
project(redlock VERSION 0.2.0 LANGUAGES CXX)

option(REDLOCK_BUILD_TESTS "Build redlock's tests" ${PROJECT_IS_TOP_LEVEL})
option(REDLOCK_BUILD_EXAMPLES "Build redlock's examples and command" ${PROJECT_IS_TOP_LEVEL})

include(GNUInstallDirs)
include(cmake/redlockDependencies.cmake)
if(redlock_missing)
  message(FATAL_ERROR "${redlock_missing}")
endif()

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

find_package(OpenSSL QUIET)
if(OpenSSL_FOUND)
  add_library(redlock_tls INTERFACE)
  add_library(redlock::tls ALIAS redlock_tls)
  target_link_libraries(redlock_tls INTERFACE redlock OpenSSL::SSL)
endif()

include(cmake/install.cmake)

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
