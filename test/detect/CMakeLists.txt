# The compiler must keep every call and access as it is written.
add_compile_options(-fno-builtin -U_FORTIFY_SOURCE)
add_compile_definitions(_GNU_SOURCE)
include_directories(.. ../cases)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(bugs_c bugs.c)
add_executable(bugs_cxx bugs.cpp)
add_executable(cart cart.c)
add_executable(overruns overruns.c)
add_executable(uninitialised uninitialised.c)
foreach(program bugs_c bugs_cxx cart overruns uninitialised)
  target_compile_options(${program} PRIVATE -O0 -g $<$<CXX_COMPILER_ID:GNU>:-Wno-use-after-free>)
  set_target_properties(${program} PROPERTIES ENABLE_EXPORTS ON)
  target_link_libraries(${program} PRIVATE cling)
endforeach()

add_executable(detect_cases aliases.cpp fallback.cpp fences.cpp forks.cpp samples.cpp)
target_compile_options(detect_cases PRIVATE -O2)
target_link_libraries(detect_cases PRIVATE case_main cling)

add_executable(without_guard_regions without_guard_regions.cpp)

cling_add_pytest(detect)

# The other five take minutes. The benchmarks check their output too.
cling_add_workloads(detect OPTIONS mode=detect ONLY "clang|jq|z3")
cling_add_services(detect OPTIONS mode=detect ONLY "redis or reload or node or php")
cling_add_services(sample OPTIONS sample=10 ONLY "redis or reload or node or openssh")
