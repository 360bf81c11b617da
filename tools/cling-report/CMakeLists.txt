# The script finds its package relative to itself, in the build tree as in an install.
configure_file(cling-report ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/cling-report COPYONLY)

file(GLOB files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS cling_report/*.*)
foreach(file IN LISTS files)
  configure_file(${file} ${PROJECT_BINARY_DIR}/share/cling-malloc/${file} COPYONLY)
endforeach()
