# Two more groups of black-box cases, built as those of test/cases are.
add_compile_options(-O1 -U_FORTIFY_SOURCE -fno-builtin)
include_directories(.. ../cases ${PROJECT_SOURCE_DIR}/lib)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/cases)
add_library(hardened_support OBJECT support.cpp)
add_executable(cases_hardened canaries.cpp guards.cpp layout.cpp)
add_executable(cases_zero_on_free zero_on_free.cpp)
foreach(program cases_hardened cases_zero_on_free)
  target_link_libraries(${program} PRIVATE hardened_support case_main)
endforeach()

# The first two exclusions touch big objects after they are freed, which this mode reports. The third
# allows a site less memory than its candidates take.
cling_add_cases(hardened OPTIONS mode=hardened
                GROUPS hardened contract process load isolation misuse threads sandbox
                EXCLUDE scribbling_* freed_bytes_* twenty_thousand_sites)
cling_add_workloads(hardened OPTIONS mode=hardened)
cling_add_services(hardened OPTIONS mode=hardened)

foreach(mode pool hardened)
  cling_add_cases(${mode}_zeroing OPTIONS mode=${mode}:zero_on_free=1
                  GROUPS zero_on_free contract misuse)
endforeach()
cling_add_cases(quarantine_zeroing OPTIONS mode=quarantine:zero_on_free=1 GROUPS zero_on_free misuse
                EXCLUDE write_after_free_is_reported_at_reuse)
