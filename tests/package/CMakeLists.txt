# A user's project, which tests/programs/package_test.cpp builds outside the tree. It asks for no
# language standard, threads or hiredis: the target must bring them.
cmake_minimum_required(VERSION 3.21)
project(app LANGUAGES CXX)

if(WAY STREQUAL "find_package" AND WITH_TLS)
  find_package(redlock 0.1 REQUIRED COMPONENTS tls)
elseif(WAY STREQUAL "find_package")
  find_package(redlock 0.1 REQUIRED)
  find_package(redlock REQUIRED) # As when a dependency asks for it too.
elseif(WAY STREQUAL "FetchContent")
  include(FetchContent)
  FetchContent_Declare(redlock GIT_REPOSITORY "${FROM}" GIT_TAG main)
  FetchContent_MakeAvailable(redlock)
else()
  add_subdirectory("${FROM}" redlock)
endif()

add_library(other other.cpp)
if(COMPILED)
  target_link_libraries(other PUBLIC redlock::compiled)
  install(TARGETS other EXPORT other) # A library that links it can be exported.
  install(EXPORT other DESTINATION cmake)
else()
  target_link_libraries(other PUBLIC redlock::redlock)
endif()
add_executable(app main.cpp)
target_link_libraries(app PRIVATE other)
if(WITH_TLS)
  target_link_libraries(app PRIVATE redlock::tls)
  target_compile_definitions(app PRIVATE WITH_TLS)
endif()

add_library(misuse OBJECT EXCLUDE_FROM_ALL main.cpp)
target_link_libraries(misuse PRIVATE redlock::redlock)
target_compile_definitions(misuse PRIVATE MISUSE)
