cling_add_lit(refcount)

add_executable(refcount_test model_test.cpp)
target_compile_options(refcount_test PRIVATE -O1)
target_link_libraries(refcount_test PRIVATE cling_base GTest::gtest_main)
gtest_discover_tests(refcount_test TEST_PREFIX refcount/ DISCOVERY_MODE PRE_TEST)
