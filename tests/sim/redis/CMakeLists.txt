# The model of Redis that the simulation runs against.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/interpreter\\.cpp$")
add_library(redlock_sim_servers OBJECT ${sources})
target_include_directories(redlock_sim_servers PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(redlock_sim_servers PUBLIC redlock::redlock redlock_warnings)
set_target_properties(redlock_sim_servers PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

add_library(redlock_sim_redis STATIC interpreter.cpp)
target_link_libraries(redlock_sim_redis PUBLIC redlock_sim_servers lua5.1)

# The same with the Lua of Dragonfly and Garnet.
add_library(redlock_sim_redis_lua54 STATIC EXCLUDE_FROM_ALL interpreter.cpp)
target_link_libraries(redlock_sim_redis_lua54 PUBLIC redlock_sim_servers lua5.4)
target_compile_definitions(redlock_sim_redis_lua54 PRIVATE REDLOCK_LUA_5_4)

add_subdirectory(agreement EXCLUDE_FROM_ALL)
