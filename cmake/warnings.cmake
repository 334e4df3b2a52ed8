# For the project's own programs. Users of the library get none of these flags.
add_library(redlock_warnings INTERFACE)
target_compile_options(redlock_warnings INTERFACE
  -Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow -Wold-style-cast
  -Wnon-virtual-dtor -Woverloaded-virtual)
