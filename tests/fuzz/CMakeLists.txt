# Only tests/fuzz/run builds this, since it needs Clang.
add_executable(redlock_fuzzers EXCLUDE_FROM_ALL parsers.cpp)
target_link_libraries(redlock_fuzzers PRIVATE redlock::redlock redlock_warnings)
set(flags -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(redlock_fuzzers PRIVATE ${flags})
target_link_options(redlock_fuzzers PRIVATE ${flags})
