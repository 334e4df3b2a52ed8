# The manual's code is compiled with the tests, and its references are checked.
file(GLOB_RECURSE pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
list(PREPEND pages ${PROJECT_SOURCE_DIR}/README.md)
add_custom_command(OUTPUT snippets.cpp
  COMMAND ${REDLOCK_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/extract.py snippets.cpp ${pages}
  DEPENDS extract.py ${pages} VERBATIM)
add_library(redlock_snippets OBJECT snippets.cpp)
target_link_libraries(redlock_snippets PRIVATE ${REDLOCK_OWN_TARGET} redlock_asio_coroutines redlock::tls)

add_executable(redlock_docs_tests references_test.cpp)
target_link_libraries(redlock_docs_tests PRIVATE redlock_support GTest::gtest_main)
target_compile_definitions(redlock_docs_tests PRIVATE REDLOCK_SOURCE="${PROJECT_SOURCE_DIR}")
redlock_add_group(redlock_docs_tests Manual "*")
