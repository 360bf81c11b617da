# Unit and model-based tests of lib/heap, with its assertions, ThreadSanitizer and UBSan. The heap
# does not replace malloc here.

# The layers that need no sanitizer come from an archive, which yields only what is still missing.
add_library(heap_rest STATIC)
target_link_libraries(heap_rest PUBLIC cling_base)
set_target_properties(heap_rest PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

set(lib ${PROJECT_SOURCE_DIR}/lib)
file(GLOB checked CONFIGURE_DEPENDS ${lib}/heap/*.cpp ${lib}/os/lock.cpp
     ${lib}/scan/filter.cpp ${lib}/scan/live_memory.cpp ${lib}/scan/retired.cpp
     ${lib}/site/site_table.cpp ${lib}/site/sites.cpp
     ${lib}/support/meta_heap.cpp)
# These come first, so that the linker keeps their copies of the inline functions.
add_executable(heap_tests ${checked} address_space_test.cpp bucket_test.cpp central_test.cpp
               commons_test.cpp heap_test.cpp huge_pages_test.cpp memory_order_test.cpp model_test.cpp
               one_time_test.cpp retired_test.cpp threads_test.cpp)
# The tests themselves take far longer to optimise than to run.
target_compile_options(heap_tests PRIVATE -O0 -UNDEBUG -fsanitize=thread)
# The check of virtual tables has a race of its own.
set_source_files_properties(${checked} PROPERTIES COMPILE_OPTIONS
  "-O1;-fsanitize=undefined;-fno-sanitize=vptr;-fno-sanitize-recover=all")
target_link_options(heap_tests PRIVATE -fsanitize=thread,undefined)
target_link_libraries(heap_tests PRIVATE heap_rest GTest::gtest_main)
set_target_properties(heap_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# This ThreadSanitizer fails to start under the wide address randomisation of recent kernels.
# A test that dies starts a new process, because a forked one could have no threads under it.
set(run setarch --addr-no-randomize $<TARGET_FILE:heap_tests> --gtest_death_test_style=threadsafe)
add_test(NAME heap/units COMMAND ${run} --gtest_filter=-MemoryOrder.*:Model.*:OneTime.*)
add_test(NAME heap/memory_order COMMAND ${run} --gtest_filter=MemoryOrder.*)
add_test(NAME heap/model COMMAND ${run} --gtest_filter=Model.*)
# It uses up the supply of its process.
add_test(NAME heap/one_time COMMAND ${run} --gtest_filter=OneTime.*)
