# For the project's own programs. Users of the library get none of these flags.
add_library(redlock_warnings INTERFACE)
target_compile_options(redlock_warnings INTERFACE
  -Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow -Wold-style-cast
  -Wnon-virtual-dtor -Woverloaded-virtual)

# Debian 12's two Asios do not know that Clang 14 has coroutines with libstdc++.
add_library(redlock_asio_coroutines INTERFACE)
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 15)
  target_compile_definitions(redlock_asio_coroutines INTERFACE
    ASIO_HAS_CO_AWAIT ASIO_HAS_STD_COROUTINE BOOST_ASIO_HAS_CO_AWAIT BOOST_ASIO_HAS_STD_COROUTINE)
endif()
