# The programs that the harness runs. The allocator is preloaded into them.

find_package(benchmark REQUIRED)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
# The compiler must not remove or merge the calls that are measured.
add_compile_options(-O2 -fno-builtin-malloc -fno-builtin-calloc -fno-builtin-realloc
                    -fno-builtin-free)

add_executable(measure measure.cpp)

add_executable(microbenchmarks micro/single_thread.cpp micro/sites.cpp micro/threaded.cpp)
target_link_libraries(microbenchmarks PRIVATE benchmark::benchmark_main)

add_executable(many_threads micro/many_threads.cpp micro/sites.cpp)

# The black-box cases of the same name run these workloads too.
add_library(footprint_workloads STATIC footprint/latency.cpp footprint/threaded.cpp
                                       footprint/unusual.cpp footprint/workload.cpp)
set_target_properties(footprint_workloads PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(footprint_workloads INTERFACE footprint)
add_executable(footprint footprint/main.cpp)
target_link_libraries(footprint PRIVATE footprint_workloads)

add_executable(layout hardened/layout.cpp)
add_executable(big_objects hardened/big_objects.cpp)
add_executable(walk hardened/walk.cpp)

add_library(isolation_probe MODULE isolation/probe.cpp isolation/return_watch.cpp)
target_compile_options(isolation_probe PRIVATE -ftls-model=initial-exec)
target_link_libraries(isolation_probe PRIVATE cling_base)

add_executable(alias_cost detect/alias_cost.cpp)
target_link_libraries(alias_cost PRIVATE cling benchmark::benchmark_main)

add_executable(large_heap capture/large_heap.cpp)
target_link_libraries(large_heap PRIVATE cling)
add_dependencies(large_heap cling-capture)

add_custom_target(benchmarks)
add_dependencies(benchmarks alias_cost big_objects footprint isolation_probe large_heap layout
                 many_threads measure microbenchmarks walk)

add_subdirectory(quarantine)
