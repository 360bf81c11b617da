# More groups of black-box cases, built as those of test/cases are.
add_compile_options(-O1 -U_FORTIFY_SOURCE -fno-builtin)
include_directories(.. ../cases ${PROJECT_SOURCE_DIR}/lib)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/cases)
add_library(hardened_support OBJECT support.cpp)
add_executable(cases_hardened canaries.cpp guards.cpp layout.cpp sizes.cpp)
target_compile_options(cases_hardened PRIVATE -fsized-deallocation)
add_executable(cases_zero_on_free zero_on_free.cpp)
add_executable(cases_combined combined.cpp)
add_executable(cases_any_mode big_objects.cpp object_size.cpp)
foreach(program cases_hardened cases_zero_on_free cases_combined cases_any_mode)
  target_link_libraries(${program} PRIVATE hardened_support case_main)
endforeach()

cling_add_cases(hardened OPTIONS mode=hardened GROUPS hardened zero_on_free)
cling_add_workloads(hardened OPTIONS mode=hardened)
cling_add_services(hardened OPTIONS mode=hardened)
cling_add_cases(hardened_unwiped OPTIONS mode=hardened:zero_on_free=0 GROUPS contract misuse)

cling_add_cases(combined OPTIONS mode=hardened+quarantine GROUPS combined hardened zero_on_free
                EXCLUDE freed_address_waits_* write_after_free_is_reported_at_reuse)
cling_add_workloads(combined OPTIONS mode=hardened+quarantine)

cling_add_cases(pool_zeroing OPTIONS zero_on_free=1 GROUPS zero_on_free contract misuse)
cling_add_cases(quarantine_zeroing OPTIONS mode=quarantine:zero_on_free=1 GROUPS zero_on_free misuse
                EXCLUDE write_after_free_is_reported_at_reuse)

foreach(mode pool hardened quarantine hardened+quarantine detect refcount)
  string(REPLACE hardened+quarantine combined name ${mode})
  cling_add_cases(${name} OPTIONS mode=${mode} GROUPS any_mode)
endforeach()
