add_executable(bugs bugs.c)
# At this level no compiler clones a function, which would make two sites of one.
target_compile_options(bugs PRIVATE -O1 -fno-builtin -U_FORTIFY_SOURCE)
set_target_properties(bugs PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
cling_add_pytest(bug_kinds)
