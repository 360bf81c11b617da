# Unit tests of lib/os and lib/support, with assertions, ThreadSanitizer and UBSan.

set(lib ${PROJECT_SOURCE_DIR}/lib)
file(GLOB layers CONFIGURE_DEPENDS ${lib}/os/*.cpp ${lib}/os/${CLING_LIBC}/*.cpp
     ${lib}/os/${CLING_PROCESSOR}/*.cpp ${lib}/support/*.cpp)
add_executable(support_tests containers_test.cpp options_test.cpp os_test.cpp text_test.cpp
               ${layers})
set(sanitizers -fsanitize=thread,undefined -fno-sanitize-recover=all)
# Optimising the tests would take far longer than running them.
target_compile_options(support_tests PRIVATE -O0 -UNDEBUG ${sanitizers})
target_precompile_headers(support_tests PRIVATE <gtest/gtest.h> <algorithm> <atomic> <span>)
target_link_options(support_tests PRIVATE ${sanitizers})
target_include_directories(support_tests PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(support_tests PRIVATE GTest::gtest_main)
set_target_properties(support_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
# This ThreadSanitizer fails to start under the wide address randomisation of recent kernels.
add_test(NAME support COMMAND setarch --addr-no-randomize $<TARGET_FILE:support_tests>)
