# Black-box cases that hold any preloaded allocator to Cling's promises. Each program takes the name
# of one case, or --list. They do without Google Test, which would put its own objects in the heap.

# The cases depend on the shape of their own code, so their flags ignore the build type.
set(CMAKE_C_STANDARD 11)
add_compile_options(-O2 -U_FORTIFY_SOURCE -fno-builtin -fPIC
                    $<$<COMPILE_LANGUAGE:CXX>:-fsized-deallocation>)
add_compile_definitions(_GNU_SOURCE)
include_directories(${CMAKE_CURRENT_SOURCE_DIR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(case_main OBJECT support/case.c)
add_library(case_work OBJECT process/work.cpp)
add_library(case_own_new OBJECT support/own_new.cpp)
# Leaving out the sized operator delete is the point of this file.
target_compile_options(case_own_new PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-sized-deallocation>)
add_library(case_linked SHARED support/linked.c)
target_link_options(case_linked PRIVATE -s)

add_custom_target(cases)

function(add_case_plugin name frame)
  add_library(${name} MODULE support/plugin.c)
  set_target_properties(${name} PROPERTIES PREFIX "")
  target_compile_definitions(${name} PRIVATE FRAME=${frame})
  target_compile_options(${name} PRIVATE -fno-stack-clash-protection)
  target_link_options(${name} PRIVATE -s LINKER:-Ttext-segment=0x10000000)
endfunction()

add_case_plugin(plugin-1 262144)
add_case_plugin(plugin-2 8192)
add_library(waiting-plugin MODULE support/waiting_plugin.c)
set_target_properties(waiting-plugin PROPERTIES PREFIX "")

function(add_case_program name)
  add_executable(cases_${name} ${ARGN} $<TARGET_OBJECTS:case_main>)
  set_target_properties(cases_${name} PROPERTIES BUILD_RPATH $ORIGIN)
  target_link_options(cases_${name} PRIVATE -pie)
  target_link_libraries(cases_${name} PRIVATE case_linked)
  add_dependencies(cases_${name} plugin-1 plugin-2 waiting-plugin)
  add_dependencies(cases cases_${name})
endfunction()

add_case_program(contract contract/malloc.cpp contract/new.cpp)
add_case_program(contract_own_new contract/own_new.cpp $<TARGET_OBJECTS:case_own_new>)
add_case_program(process process/control_flow.cpp process/glibc_only.cpp process/lifetime.cpp
                 process/resources.cpp $<TARGET_OBJECTS:case_work>)
add_case_program(load load/load.c)
add_case_program(footprint footprint/footprint.cpp)
target_link_libraries(cases_footprint PRIVATE footprint_workloads)
add_case_program(isolation isolation/freed_memory.cpp isolation/sites.cpp isolation/wrappers.cpp
                 isolation/wrapper_shapes.cpp)
add_case_program(isolation_O0 isolation/wrappers.cpp isolation/wrapper_shapes.cpp)
target_compile_options(cases_isolation_O0 PRIVATE -O0)
add_case_program(isolation_own_new isolation/own_new.cpp $<TARGET_OBJECTS:case_own_new>)
add_case_program(locked locked/locked.c)
add_case_program(misuse misuse/misuse.c)
add_case_program(unwinding unwinding/frames.cpp unwinding/loader.cpp $<TARGET_OBJECTS:case_work>)
add_case_program(threads threads/threads.cpp $<TARGET_OBJECTS:case_work>)
add_case_program(sandbox sandbox/sandbox.cpp $<TARGET_OBJECTS:case_work>)
add_case_program(hosts hosts/exhaustion.cpp hosts/forks.cpp hosts/jemalloc.cpp hosts/replaced.cpp
                 hosts/stacks.cpp hosts/tcmalloc.cpp $<TARGET_OBJECTS:case_work>)
target_sources(cases_hosts PRIVATE hosts/growth.cpp hosts/libc.cpp hosts/scans.cpp hosts/waits.cpp)
if(CLING_PROCESSOR STREQUAL x86_64)
  target_sources(cases_hosts PRIVATE hosts/x86_64/raw_waits.cpp)
endif()
# It replaces functions of libc.
set_target_properties(cases_hosts PROPERTIES ENABLE_EXPORTS ON)

# docs/testing.md gives the reason for each group and case that a mode lacks.
set(everywhere contract process load isolation misuse threads sandbox locked)
set(touch_freed_memory scribbling_* freed_bytes_*)
set(forbid_scans only_glibc_mallocs_system_calls memory_hints_are_refused filtered_thread_*)
cling_add_cases(pool GROUPS ${everywhere} unwinding footprint)
cling_add_cases(hardened OPTIONS mode=hardened GROUPS ${everywhere} footprint
                EXCLUDE ${touch_freed_memory} threads_leave_old_sites_behind)
cling_add_cases(quarantine OPTIONS mode=quarantine GROUPS ${everywhere}
                EXCLUDE ${touch_freed_memory} ${forbid_scans} exhaustion_recovers_*)
cling_add_cases(combined OPTIONS mode=hardened+quarantine GROUPS ${everywhere}
                EXCLUDE ${touch_freed_memory} ${forbid_scans} exhaustion_recovers_*)
# These programs have no barriers, so they show what code built without the pass gets.
cling_add_cases(refcount OPTIONS mode=refcount GROUPS ${everywhere}
                EXCLUDE ${forbid_scans} small_program_locks_all_within_8_mib locked_pages_go_back)
cling_add_cases(detect OPTIONS mode=detect GROUPS ${everywhere} unwinding
                EXCLUDE ${touch_freed_memory} ${forbid_scans} exhaustion_recovers_* reuses_own_*
                        wrapper_* burst_is_returned_small phases_small twenty_thousand_sites
                        new_mixes_with_malloc
                        steady_churn_stops_growing memory_returns_* reload_loop_does_not_leak
                        small_program_locks_all_within_8_mib mappings_stay_few)
cling_add_cases(sample OPTIONS sample=100 GROUPS contract process isolation misuse sandbox
                EXCLUDE ${touch_freed_memory})
# An address that is never reused passes these whatever its site.
cling_add_cases(learning OPTIONS defer_learning=0 GROUPS isolation unwinding misuse)

# Correct programs run under every mode and layer.
foreach(options mode=pool mode=hardened mode=quarantine mode=detect mode=refcount
                zero_on_free=1 sample=100 stats=1 recover_addresses=1)
  string(REGEX REPLACE "^mode=|=.*" "" name ${options})
  cling_add_cases(${name} OPTIONS ${options} GROUPS hosts)
endforeach()
cling_add_cases(combined OPTIONS mode=hardened+quarantine GROUPS hosts)
