# Finds what redlock::redlock needs. hiredis is found by its files: its CMake packages are absent,
# have no target or name the wrong headers, depending on who built it.
find_package(Threads REQUIRED)
find_path(HIREDIS_INCLUDE_DIR hiredis/hiredis.h REQUIRED)
find_library(HIREDIS_LIBRARY hiredis REQUIRED)
if(NOT TARGET redlock::hiredis)
  add_library(redlock::hiredis UNKNOWN IMPORTED GLOBAL)
  set_target_properties(redlock::hiredis PROPERTIES
    IMPORTED_LOCATION "${HIREDIS_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${HIREDIS_INCLUDE_DIR}")
endif()
