# cling_add_lit(NAME)
#
# Runs the lit tests of the calling folder as the test NAME/clang-N, once for each plugin.
function(cling_add_lit name)
  foreach(major IN LISTS CLING_PLUGIN_VERSIONS)
    get_target_property(root cling_plugin_${major} CLING_CLANG_ROOT)
    find_program(CLING_LIT NAMES lit lit.py HINTS ${root}bin ${root}build/utils/lit REQUIRED)
    add_test(NAME ${name}/clang-${major}
             COMMAND /usr/bin/python3 -B ${CLING_LIT} --succinct --verbose --no-progress-bar -j1
                     -Dbuild=${PROJECT_BINARY_DIR} -Dclang=${major} -Dtools=${root}bin
                     -Dcmake=${CMAKE_COMMAND} ${CMAKE_CURRENT_SOURCE_DIR})
  endforeach()
endfunction()

cling_add_lit(plugin)
