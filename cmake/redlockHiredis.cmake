# Defines redlock::detail::hiredis, whose headers and library come from one copy of hiredis. That is
# the project's own if it has one, and otherwise the first that is found by its files. hiredis's CMake
# packages are not searched for: depending on who built it they are absent, or have no target.

# Sets `result` to the first of the directories that follow which has hiredis.h in or under it.
function(_redlock_find_hiredis_headers result)
  find_path(_redlock_headers hiredis.h PATHS ${ARGN} PATH_SUFFIXES hiredis include/hiredis
    NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
  set(${result} "${_redlock_headers}" PARENT_SCOPE)
endfunction()

# Makes <hiredis/NAME.h> mean the file NAME.h in `headers`, and links `library`. An include directory
# would not do. A source tree of hiredis has no directory of that name, and an earlier system
# directory may have another copy. So this writes headers that forward, and gives them to -I, which
# is searched before every system directory.
function(_redlock_use_hiredis headers library)
  set(options "")
  if(headers)
    # Each copy has a directory of its own, so that configuring again causes no rebuild.
    string(MD5 copy "${headers}")
    set(forwarding "${CMAKE_BINARY_DIR}/CMakeFiles/redlock/${copy}")
    file(GLOB names RELATIVE "${headers}" "${headers}/*.h" "${headers}/adapters/*.h")
    foreach(name IN LISTS names)
      file(CONFIGURE OUTPUT "${forwarding}/hiredis/${name}" @ONLY CONTENT
        "#ifdef __GNUC__\n#pragma GCC system_header\n#endif\n#include \"@headers@/@name@\"\n")
    endforeach()
    set(options "-I${forwarding}")
  endif()
  set_target_properties(redlock::detail::hiredis PROPERTIES
    INTERFACE_COMPILE_OPTIONS "${options}" INTERFACE_INCLUDE_DIRECTORIES "" INTERFACE_LINK_LIBRARIES "")
  target_link_libraries(redlock::detail::hiredis INTERFACE "${library}")
endfunction()

# Uses the project's own hiredis if it has one by now, unless that has been done.
function(_redlock_use_own_hiredis)
  get_property(done GLOBAL PROPERTY redlock_uses_own_hiredis)
  if(done)
    return()
  endif()
  if(hiredis_DIR AND NOT TARGET hiredis::hiredis AND NOT TARGET hiredis)
    find_package(hiredis CONFIG QUIET)
  endif()
  # hiredis 1.0.0 gives its target no alias.
  foreach(target IN ITEMS hiredis::hiredis hiredis)
    if(TARGET ${target})
      get_target_property(directories ${target} INTERFACE_INCLUDE_DIRECTORIES)
      string(REGEX REPLACE "\\$<BUILD_INTERFACE:([^>]*)>" "\\1" directories "${directories}")
      string(GENEX_STRIP "${directories}" directories)
      _redlock_find_hiredis_headers(headers ${directories})
      _redlock_use_hiredis("${headers}" ${target})
      set_property(GLOBAL PROPERTY redlock_uses_own_hiredis TRUE)
      return()
    endif()
  endforeach()
endfunction()

# Finds the headers or takes the user's word for one half, and looks for the other half beside it.
function(_redlock_use_hiredis_files)
  if(HIREDIS_LIBRARY AND NOT HIREDIS_INCLUDE_DIR)
    cmake_path(GET HIREDIS_LIBRARY PARENT_PATH near)
    string(REGEX REPLACE "/${CMAKE_LIBRARY_ARCHITECTURE}$" "" near "${near}")
    _redlock_find_hiredis_headers(headers "${near}" "${near}/.." ${CMAKE_INCLUDE_PATH})
  else()
    find_path(HIREDIS_INCLUDE_DIR hiredis/hiredis.h NO_CACHE)
    _redlock_find_hiredis_headers(headers "${HIREDIS_INCLUDE_DIR}")
  endif()
  if(headers)
    string(REGEX REPLACE "/include/hiredis/?$" "" prefix "${headers}")
    find_library(HIREDIS_LIBRARY NAMES hiredis hiredisd NAMES_PER_DIR
      PATHS "${prefix}" ${CMAKE_LIBRARY_PATH} ENV CMAKE_LIBRARY_PATH
      PATH_SUFFIXES lib/${CMAKE_LIBRARY_ARCHITECTURE} lib lib64
      NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
  endif()
  if(HIREDIS_INCLUDE_DIR AND HIREDIS_LIBRARY)
    # The files may not be there until the project has been built.
    _redlock_use_hiredis("${headers}" "${HIREDIS_LIBRARY}")
    target_include_directories(redlock::detail::hiredis INTERFACE "${HIREDIS_INCLUDE_DIR}")
  elseif(headers AND HIREDIS_LIBRARY)
    _redlock_use_hiredis("${headers}" "${HIREDIS_LIBRARY}")
  elseif(headers)
    set_property(GLOBAL PROPERTY redlock_hiredis_advice
      "Its headers are in ${headers}, but its library is not beside them. Set HIREDIS_LIBRARY.")
  elseif(HIREDIS_LIBRARY)
    set_property(GLOBAL PROPERTY redlock_hiredis_advice
      "No headers were found for ${HIREDIS_LIBRARY}. Set HIREDIS_INCLUDE_DIR.")
  else()
    set_property(GLOBAL PROPERTY redlock_hiredis_advice
      "Install it (Debian: libhiredis-dev), or add its prefix to CMAKE_PREFIX_PATH.")
  endif()
endfunction()

# Chooses a hiredis, and sets `missing` to nothing, or to a message if there is none so far.
function(_redlock_find_hiredis missing)
  if(NOT TARGET redlock::detail::hiredis)
    add_library(redlock::detail::hiredis INTERFACE IMPORTED GLOBAL)
    # The project may add its own hiredis after it has added redlock.
    cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _redlock_use_own_hiredis)
  endif()
  _redlock_use_own_hiredis()
  get_target_property(library redlock::detail::hiredis INTERFACE_LINK_LIBRARIES)
  if(NOT library)
    _redlock_use_hiredis_files()
    get_target_property(library redlock::detail::hiredis INTERFACE_LINK_LIBRARIES)
  endif()
  set(${missing} "" PARENT_SCOPE)
  if(NOT library)
    get_property(advice GLOBAL PROPERTY redlock_hiredis_advice)
    set(${missing} "redlock needs hiredis. ${advice}" PARENT_SCOPE)
  endif()
endfunction()

function(_redlock_require_hiredis)
  _redlock_find_hiredis(missing)
  if(missing)
    message(FATAL_ERROR "${missing}")
  endif()
endfunction()
