set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_compile_options(-g -O2 -fno-builtin)
add_link_options(LINKER:--build-id)

foreach(build IN ITEMS subject linked fixed static)
  add_executable(capture_${build} subject.c)
  target_link_libraries(capture_${build} PRIVATE pthread dl)
endforeach()
target_link_libraries(capture_linked PRIVATE cling::cling)
target_link_libraries(capture_fixed PRIVATE cling::cling_static -no-pie)
target_link_libraries(capture_static PRIVATE cling::cling_static -static)
target_compile_definitions(capture_static PRIVATE IS_STATIC)

add_library(capture_plugin MODULE plugin.c)

cling_add_pytest(capture)
