# The model of Redis that the simulation runs against.
find_library(REDLOCK_LUA lua5.1 REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(redlock_sim_redis STATIC ${sources})
target_include_directories(redlock_sim_redis PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(redlock_sim_redis PRIVATE redlock::redlock redlock_warnings ${REDLOCK_LUA})
set_target_properties(redlock_sim_redis PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

add_subdirectory(agreement EXCLUDE_FROM_ALL)
