# Only hiredis's package knows which of vcpkg's two builds of it suits each configuration.
if(NOT TARGET hiredis::hiredis)
  _find_package(hiredis CONFIG REQUIRED)
endif()
_find_package(${ARGS})
