# Defines redlock::compiled: the library built once, with the compiler and flags of the project that
# uses it, and only if something links it. The name belongs to an imported target so that a library
# which links it can still be exported.
if(NOT TARGET redlock::compiled)
  add_library(redlock_compiled STATIC EXCLUDE_FROM_ALL "${CMAKE_CURRENT_LIST_DIR}/redlock.cpp")
  target_compile_definitions(redlock_compiled PUBLIC REDLOCK_SEPARATE_COMPILATION)
  target_link_libraries(redlock_compiled PUBLIC redlock::redlock)
  set_target_properties(redlock_compiled PROPERTIES POSITION_INDEPENDENT_CODE ON)

  add_library(redlock::compiled INTERFACE IMPORTED GLOBAL)
  target_link_libraries(redlock::compiled INTERFACE redlock_compiled)
endif()
