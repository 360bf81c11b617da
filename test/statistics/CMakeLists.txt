set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_compile_options(-fno-builtin -Wno-deprecated-declarations)

add_executable(statistics_subject subject.c)
target_link_libraries(statistics_subject PRIVATE cling::cling)
add_executable(statistics_subject_embedded subject.c)
target_link_libraries(statistics_subject_embedded PRIVATE cling::cling_static)

cling_add_pytest(statistics)
