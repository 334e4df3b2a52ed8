# One test file, built on each of the two Asios.
foreach(name IN ITEMS Standalone Boost)
  string(TOLOWER redlock_${name}_asio_tests program)
  add_executable(${program} asio_test.cpp)
  target_link_libraries(${program} PRIVATE redlock_support redlock_asio_coroutines redlock::tls GTest::gtest_main)
  redlock_add_group(${program} Asio.${name} "*")
endforeach()
target_compile_definitions(redlock_boost_asio_tests PRIVATE REDLOCK_BOOST_ASIO)
redlock_mark_slow(TARGETS redlock_boost_asio_tests GROUPS Asio.Boost)
