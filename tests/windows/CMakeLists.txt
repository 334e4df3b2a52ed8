# The Windows programs, in a project that takes the library as a user's would. `run` builds it.
cmake_minimum_required(VERSION 3.21)
project(redlock_windows LANGUAGES CXX)

# MinGW's ar and ranlib each take minutes over the 50,000 sections of the unoptimised library.
set(CMAKE_AR llvm-ar)
set(CMAKE_RANLIB llvm-ranlib)

set(CMAKE_CXX_EXTENSIONS OFF)
set(repository ${PROJECT_SOURCE_DIR}/../..)
add_subdirectory(${repository} redlock)

# Debian's sources of these two serve any platform.
set(BUILD_GMOCK OFF CACHE BOOL "")
set(gtest_disable_pthreads ON CACHE BOOL "")
add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/asio)
foreach(name asio asio.hpp)
  file(CREATE_LINK /usr/include/${name} ${PROJECT_BINARY_DIR}/asio/${name} SYMBOLIC)
endforeach()

include(${repository}/cmake/warnings.cmake)
target_compile_options(redlock_warnings INTERFACE -Werror -pedantic-errors)
target_link_libraries(redlock_compiled PRIVATE redlock_warnings)

add_subdirectory(job)

# MinGW's linker has linked the job, but would take a minute over the tests. LLD takes a second,
# and Debian's MinGW cannot be made to call it.
list(TRANSFORM CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES PREPEND -L OUTPUT_VARIABLE search)
list(JOIN search " " search)
string(REPLACE "<CMAKE_CXX_COMPILER>" "clang++ --target=x86_64-w64-mingw32 -fuse-ld=lld -pthread ${search}"
  CMAKE_CXX_LINK_EXECUTABLE "${CMAKE_CXX_LINK_EXECUTABLE}")

add_executable(tests async_test.cpp fault_test.cpp sharing_test.cpp system_test.cpp)
set_target_properties(tests PROPERTIES UNITY_BUILD ON)
target_include_directories(tests PRIVATE ${repository}/tests)
target_include_directories(tests SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/asio)
target_link_libraries(tests PRIVATE redlock::compiled redlock_warnings GTest::gtest_main mswsock)

if(WITH_TLS)
  target_sources(tests PRIVATE tls_test.cpp)
  # On its own, it is the library's header that brings in those of Windows.
  set_source_files_properties(tls_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_link_libraries(tests PRIVATE redlock::tls)
endif()
