# Finds what redlock::redlock needs, or says in `redlock_missing` what is not there. hiredis is found
# by its files: its CMake packages are absent, have no target or name the wrong headers, depending
# on who built it.
find_package(Threads QUIET)
find_path(HIREDIS_INCLUDE_DIR hiredis/hiredis.h)
find_library(HIREDIS_LIBRARY hiredis)

set(redlock_missing "")
if(NOT HIREDIS_INCLUDE_DIR OR NOT HIREDIS_LIBRARY)
  set(redlock_missing
    "redlock needs hiredis. Install it (Debian: libhiredis-dev), or add its prefix to CMAKE_PREFIX_PATH.")
elseif(NOT Threads_FOUND)
  set(redlock_missing "redlock needs threads.")
elseif(NOT TARGET redlock::detail::hiredis)
  add_library(redlock::detail::hiredis UNKNOWN IMPORTED)
  set_target_properties(redlock::detail::hiredis PROPERTIES
    IMPORTED_LOCATION "${HIREDIS_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${HIREDIS_INCLUDE_DIR}")
endif()
