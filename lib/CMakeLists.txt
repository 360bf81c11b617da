# The runtime.

include(${PROJECT_SOURCE_DIR}/cmake/Unwinder.cmake)
find_library(CLING_ZYDIS Zydis REQUIRED DOC "The Zydis decoder, version 4")

# What it takes to compile and link any part of the runtime.
add_library(cling_settings INTERFACE)
target_include_directories(cling_settings INTERFACE . ${PROJECT_SOURCE_DIR}/include)
target_include_directories(cling_settings SYSTEM INTERFACE ${CLING_UNWINDER_INCLUDE})
target_link_libraries(cling_settings INTERFACE ${CLING_UNWINDER_OBJECT} ${CLING_ZYDIS})
add_dependencies(cling_settings cling_unwinder)

# cling_add_objects(NAME SOURCE...) compiles sources as the runtime needs them: with no help from
# a C++ library, and with no thread-local access that could allocate.
function(cling_add_objects name)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(${name} PUBLIC cling_settings)
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                                           INTERPROCEDURAL_OPTIMIZATION OFF)
  target_compile_options(${name} PRIVATE
    -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-plt -ftls-model=initial-exec
    -ffunction-sections -U_GLIBCXX_ASSERTIONS
    $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique> $<$<CONFIG:Release>:-O2>)
endfunction()

file(GLOB_RECURSE base_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER base_sources EXCLUDE REGEX "/lib/api/[^/]*$")

# Every layer but api/. It does not replace malloc, so unit tests link it.
cling_add_objects(cling_base ${base_sources})
