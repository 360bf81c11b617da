# The public headers and the exported functions, as a program that links the library sees them.

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_compile_options(-O0 -fno-builtin)

# The oldest languages that the headers support.
add_library(api_library SHARED library.c library.cpp)
set_target_properties(api_library PROPERTIES C_STANDARD 90 C_EXTENSIONS OFF CXX_STANDARD 11)
target_compile_options(api_library PRIVATE -Wpedantic -fno-exceptions)
target_link_libraries(api_library PUBLIC cling)

add_executable(api_tests allocator_test.cpp c_api_test.cpp fork_test.cpp)
target_link_libraries(api_tests PRIVATE api_library GTest::gtest_main)
gtest_discover_tests(api_tests TEST_PREFIX api/ DISCOVERY_MODE PRE_TEST)
