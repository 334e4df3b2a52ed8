# Tests that starve the process, replace its allocator or unload the library. Sanitizers allow none
# of that, so they are programs of their own.
add_executable(redlock_guest_tests starvation_test.cpp)
target_link_libraries(redlock_guest_tests PRIVATE redlock_support redlock::tls GTest::gtest_main ${CMAKE_DL_LIBS})
redlock_add_group(redlock_guest_tests Starvation "*")

# GCC's unique symbols would keep the plugin loaded.
add_library(redlock_plugin MODULE plugin.cpp)
target_link_libraries(redlock_plugin PRIVATE redlock::redlock redlock_warnings)
target_compile_options(redlock_plugin PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
set_target_properties(redlock_plugin PROPERTIES CXX_VISIBILITY_PRESET hidden)

add_executable(redlock_plugin_tests plugin_test.cpp)
target_link_libraries(redlock_plugin_tests PRIVATE redlock_support redlock::tls GTest::gtest_main ${CMAKE_DL_LIBS})
target_compile_definitions(redlock_plugin_tests PRIVATE REDLOCK_PLUGIN="$<TARGET_FILE:redlock_plugin>")
set_target_properties(redlock_plugin_tests PROPERTIES ENABLE_EXPORTS ON)
add_dependencies(redlock_plugin_tests redlock_plugin)
redlock_add_group(redlock_plugin_tests Plugin "*")
redlock_mark_slow(TARGETS redlock_plugin redlock_plugin_tests GROUPS Plugin)

# This one counts calls that the linker redirects, which takes GNU's linker or one like it.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  add_executable(redlock_cost_tests cost_test.cpp)
  target_link_libraries(redlock_cost_tests PRIVATE redlock_support redlock::tls GTest::gtest_main)
  foreach(function IN ITEMS pthread_mutex_lock clock_gettime getentropy poll send recv)
    target_link_options(redlock_cost_tests PRIVATE LINKER:--wrap=${function})
  endforeach()
  redlock_add_group(redlock_cost_tests Cost "*")
endif()
