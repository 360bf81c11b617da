# The public headers and the exported functions, as a program that links the library sees them.

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_compile_options(-O0 -fno-builtin)

add_executable(api_tests fork_test.cpp)
target_link_libraries(api_tests PRIVATE cling GTest::gtest_main)
gtest_discover_tests(api_tests TEST_PREFIX api/ DISCOVERY_MODE PRE_TEST)
