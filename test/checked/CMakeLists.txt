# The library with the heap's assertions and its validator, under the cases that load it most.

file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/lib/heap/*.cpp)
cling_add_objects(checked_heap ${sources} validate_at_exit.cpp)
target_compile_options(checked_heap PRIVATE -UNDEBUG)

# These come first, so that the linker keeps their copies of the inline functions.
set(base $<FILTER:$<TARGET_OBJECTS:cling_base>,EXCLUDE,/heap/[^/]*$>)
set(objects $<TARGET_OBJECTS:checked_heap> ${base} $<TARGET_OBJECTS:cling_api>)
list(TRANSFORM objects REPLACE ".+" "$<FILTER:\\0,INCLUDE,[.]o$>")
add_library(cling_checked SHARED ${objects})
target_link_libraries(cling_checked PRIVATE cling_settings)
target_link_options(cling_checked PRIVATE $<TARGET_PROPERTY:cling,LINK_OPTIONS>)
set_target_properties(cling_checked PROPERTIES LINKER_LANGUAGE C OUTPUT_NAME cling
                                               LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

cling_add_cases(checked LIBRARY cling_checked GROUPS load process threads footprint)
cling_add_cases(checked-hardened LIBRARY cling_checked OPTIONS mode=hardened GROUPS threads any_mode)
