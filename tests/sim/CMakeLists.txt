# The seeded simulation, which tests/sim/run builds. It needs Lua, and Linux with glibc.
find_library(REDLOCK_LUA lua5.1)
if(NOT REDLOCK_LUA OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

# Most of a run's time is spent outside the library, in code that is seldom compiled again.
add_compile_options(-O1)
add_subdirectory(redis)

set(REDLOCK_SIM_INCLUDE "" CACHE PATH "Headers of the library to simulate in place of today's")
option(REDLOCK_SIM_COVERAGE "Count the library's lines that the simulation reaches, with Clang")
mark_as_advanced(REDLOCK_SIM_INCLUDE REDLOCK_SIM_COVERAGE)

# It has its own copy of the library's function bodies, so that they can come from those headers.
add_executable(redlock_sim ${PROJECT_SOURCE_DIR}/cmake/redlock.cpp)
target_include_directories(redlock_sim BEFORE PRIVATE ${REDLOCK_SIM_INCLUDE})
target_compile_definitions(redlock_sim PRIVATE REDLOCK_SEPARATE_COMPILATION)
target_link_libraries(redlock_sim PRIVATE
  redlock::redlock redlock_sim_redis redlock_warnings ${CMAKE_DL_LIBS})
if(REDLOCK_SIM_COVERAGE)
  target_compile_options(redlock_sim PRIVATE -fprofile-instr-generate -fcoverage-mapping)
  target_link_options(redlock_sim PRIVATE -fprofile-instr-generate)
endif()

set_target_properties(redlock_sim PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
foreach(group "*.cpp;os/*.cpp" "check/*.cpp;world/*.cpp" "workload/*.cpp")
  file(GLOB sources CONFIGURE_DEPENDS ${group})
  target_sources(redlock_sim PRIVATE ${sources})
  string(REGEX REPLACE "[^a-z]|cpp" "" name "${group}")
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${name})
endforeach()
