# The interposers are linked in, so this program's own sigaction and signal calls go through them.
add_executable(guard_test guard_test.cpp ${PROJECT_SOURCE_DIR}/lib/api/signals.cpp
               ${PROJECT_SOURCE_DIR}/lib/api/static_signals.cpp)
target_compile_options(guard_test PRIVATE -O0)
target_link_libraries(guard_test PRIVATE cling_base GTest::gtest_main)
gtest_discover_tests(guard_test TEST_PREFIX guard/ DISCOVERY_MODE PRE_TEST)
