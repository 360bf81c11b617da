function(add_scanning_test name)
  add_executable(${name}_test ${ARGN})
  target_include_directories(${name}_test PRIVATE .. ${PROJECT_SOURCE_DIR}/lib)
  target_compile_options(${name}_test PRIVATE -O1 -fno-builtin)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  # Lazy binding would save registers, and the pointers in them, deep in the stack.
  target_link_options(${name}_test PRIVATE LINKER:-z,now)
  target_link_libraries(${name}_test PRIVATE cling GTest::gtest_main)
  gtest_discover_tests(${name}_test TEST_PREFIX quarantine/ NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST
                       PROPERTIES TIMEOUT 60)
endfunction()

add_scanning_test(quarantine moving_test.cpp parked_test.cpp quarantine_test.cpp roots_test.cpp)
# The same promises, with every scan marking beside the program.
gtest_discover_tests(quarantine_test TEST_PREFIX quarantine/early/ NO_PRETTY_VALUES
                     DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 60 ENVIRONMENT CLING_OPTIONS=scan_pause=0)
add_scanning_test(recovery recovery_test.cpp)

cling_add_cases(recovery OPTIONS recover_addresses=1 GROUPS process)
cling_add_workloads(quarantine OPTIONS mode=quarantine)
# OpenSSH's sandbox kills a process for the system calls of a scan.
cling_add_services(quarantine OPTIONS mode=quarantine ONLY "not openssh")
