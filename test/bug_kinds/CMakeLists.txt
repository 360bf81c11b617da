add_executable(bugs bugs.c)
# At this level no compiler clones a function, which would make two sites of one.
target_compile_options(bugs PRIVATE -O1 -fno-builtin -U_FORTIFY_SOURCE)
set_target_properties(bugs PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
cling_add_pytest(bug_kinds)

# The refcount mode is for programs that are rebuilt with the plugin.
if(CLING_PLUGIN_VERSIONS)
  list(GET CLING_PLUGIN_VERSIONS 0 major)
  get_target_property(root cling_plugin_${major} CLING_CLANG_ROOT)
  add_custom_command(
    OUTPUT bugs-refcount
    COMMAND ${root}bin/clang -O1 -fno-builtin -fplugin=$<TARGET_FILE:cling_plugin_${major}>
            -fplugin-arg-cling-refcount ${CMAKE_CURRENT_SOURCE_DIR}/bugs.c $<TARGET_FILE:cling>
            -o bugs-refcount
    DEPENDS bugs.c cling cling_plugin_${major} VERBATIM)
  add_custom_target(bugs_refcount ALL DEPENDS bugs-refcount)
endif()
