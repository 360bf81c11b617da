# The runtime.

include(${PROJECT_SOURCE_DIR}/cmake/Unwinder.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/Decoder.cmake)

# What it takes to compile and link any part of the runtime.
add_library(cling_settings INTERFACE)
target_include_directories(cling_settings INTERFACE . ${PROJECT_SOURCE_DIR}/include)
target_include_directories(cling_settings SYSTEM INTERFACE ${CLING_UNWINDER_INCLUDE})
target_link_libraries(cling_settings INTERFACE ${CLING_UNWINDER_OBJECT} ${CLING_DECODER})
add_dependencies(cling_settings cling_unwinder)

# cling_add_objects(NAME SOURCE...) compiles sources as the runtime needs them: with no help from
# a C++ library, and with no thread-local access that could allocate.
function(cling_add_objects name)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(${name} PUBLIC cling_settings)
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                                           INTERPROCEDURAL_OPTIMIZATION OFF UNITY_BUILD OFF)
  target_compile_options(${name} PRIVATE
    -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-plt -ftls-model=initial-exec
    -ffunction-sections -fno-lto -U_GLIBCXX_ASSERTIONS
    $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique> $<$<CONFIG:Release>:-O2>)
  # Reading these is half of the build.
  target_precompile_headers(${name} PRIVATE <algorithm> <array> <atomic> <bit> <cstring> <optional>
                            <span> <string_view> <utility>)
  # A project that embeds Cling and chooses no build type still gets a fast allocator.
  target_compile_options(${name} PRIVATE "$<$<CONFIG:>:-O2;-DNDEBUG>")
endfunction()

file(GLOB_RECURSE base_sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cpp)
cling_keep_own_platform(base_sources)
set(api_sources ${base_sources})
list(FILTER api_sources INCLUDE REGEX ^api/)
list(REMOVE_ITEM base_sources ${api_sources})
# It marks the end of a section.
list(REMOVE_ITEM api_sources api/seal.cpp)
list(APPEND api_sources api/seal.cpp)
# With this one first, the variables of support/moved.h share a page with the rest of .data.
list(REMOVE_ITEM base_sources support/meta_heap.cpp)
list(PREPEND base_sources support/meta_heap.cpp)

# Every layer but api/. It does not replace malloc, so unit tests link it.
cling_add_objects(cling_base ${base_sources})

# Sites depend on tail calls between the exported functions, so these are optimised in every build.
cling_add_objects(cling_api ${api_sources})
target_compile_options(cling_api PRIVATE -O2 -foptimize-sibling-calls -fno-builtin-malloc
  -fno-builtin-calloc -fno-builtin-realloc -fno-builtin-free -fsized-deallocation
  $<$<CXX_COMPILER_ID:Clang>:-fsemantic-interposition>)
# GCC would pass a frame to the slow path by way of a vector register and the stack.
target_compile_options(cling_api PRIVATE -fno-tree-slp-vectorize)
# Intel's Skylake family decodes slowly around a jump that crosses a 32-byte boundary.
set(aligned_jumps "")
if(CLING_PROCESSOR STREQUAL x86_64)
  set(aligned_jumps $<IF:$<CXX_COMPILER_ID:GNU>,-Wa$<COMMA>,>-mbranches-within-32B-boundaries)
endif()
target_compile_options(cling_api PRIVATE -falign-functions=64 ${aligned_jumps})
set_source_files_properties(modes/hardened/hardened.cpp modes/hardened/slots.cpp
                            PROPERTIES COMPILE_OPTIONS "${aligned_jumps}")
set_source_files_properties(api/new_failure.cpp
                            PROPERTIES COMPILE_OPTIONS -fexceptions SKIP_PRECOMPILE_HEADERS ON)

# See os/x86_64/rest_of_wait.h.
set_source_files_properties(os/x86_64/rest_of_wait.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
                            COMPILE_OPTIONS "-Os;-mno-sse;-mno-mmx;-fno-builtin")

# See api/layout_version.h.
set_source_files_properties(api/publish.cpp
                            PROPERTIES COMPILE_OPTIONS -fno-access-control SKIP_PRECOMPILE_HEADERS ON)

# See api/libc_functions.cpp. What it runs must not gain calls to strlen or memset, and in a static
# program it runs before there is a place for the stack's canary.
set_source_files_properties(api/libc_functions.cpp support/dynamic_symbols.cpp PROPERTIES
                            COMPILE_OPTIONS "-fno-builtin;-fno-stack-protector"
                            SKIP_PRECOMPILE_HEADERS ON)
set(bind_to_libc "")
foreach(file api/libc_functions.cpp api/${CLING_LIBC}/libc_functions.h)
  file(STRINGS ${file} lines REGEX "^CLING_BIND_TO_LIBC")
  list(TRANSFORM lines REPLACE ".*[(]([a-zA-Z_]+).*" "--wrap=\\1")
  list(APPEND bind_to_libc ${lines})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endforeach()
# lld leaves this part of the wrapping undone when it makes an object.
list(TRANSFORM bind_to_libc REPLACE "--wrap=(.*)" "--redefine-sym=__real_\\1=\\1" OUTPUT_VARIABLE unwrap)
list(JOIN bind_to_libc , bind_to_libc_joined)

# CMake counts a precompiled header among the objects.
set(objects $<FILTER:$<TARGET_OBJECTS:cling_base>,INCLUDE,[.]o$>
            $<FILTER:$<TARGET_OBJECTS:cling_api>,INCLUDE,[.]o$>)
set(public_headers $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                   $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

# The C driver links it, and so leaves libstdc++ out.
add_library(cling SHARED ${objects} ${CLING_UNWINDER_OBJECT})
add_dependencies(cling cling_unwinder)
target_include_directories(cling INTERFACE ${public_headers})
# Before glibc 2.34 these are files of their own.
target_link_libraries(cling PRIVATE ${CLING_DECODER} pthread dl)
target_link_options(cling PRIVATE
  LINKER:-z,now,-z,relro,-z,nodelete,-z,defs,-z,noexecstack,--gc-sections,--as-needed,--build-id
  LINKER:--sort-section=name # See support/sparse.h.
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map LINKER:${bind_to_libc_joined})
set_target_properties(cling PROPERTIES
  LINKER_LANGUAGE C VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
include(${PROJECT_SOURCE_DIR}/cmake/SelfCheck.cmake)

# See api/privileges.cpp.
list(TRANSFORM objects REPLACE .+ "$<FILTER:\\0,EXCLUDE,/privileges[.]cpp>")

# One object, so that a program gets all of the allocator or none, and none of its inner names.
add_custom_command(
  OUTPUT cling.o
  COMMAND ${CMAKE_LINKER} -r --force-group-allocation -T ${PROJECT_SOURCE_DIR}/cmake/archive.ld
          ${bind_to_libc} ${objects}
          ${CLING_UNWINDER_OBJECT} ${CLING_DECODER_ARCHIVE} -o cling.o
  COMMAND ${CMAKE_OBJCOPY} ${unwrap} --localize-hidden --wildcard --localize-symbol=unw_*
          --localize-symbol=_ZSt* --localize-symbol=_Z*NSt* --localize-symbol=_ZNKSt*
          --localize-symbol=_ZN*9__gnu* cling.o
  # See report/workspace.cpp.
  COMMAND ${CMAKE_OBJCOPY} --redefine-sym=cling_static_abort_msg=__abort_msg
          --globalize-symbol=__abort_msg cling.o
  COMMAND ${CMAKE_OBJCOPY} --weaken-symbol=__abort_msg cling.o
  DEPENDS cling_base cling_api ${CLING_DECODER} cling_unwinder ${objects} ${CLING_UNWINDER_OBJECT}
          ${PROJECT_SOURCE_DIR}/cmake/archive.ld
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(cling_static STATIC ${CMAKE_CURRENT_BINARY_DIR}/cling.o)
target_include_directories(cling_static INTERFACE ${public_headers})
set_target_properties(cling_static PROPERTIES LINKER_LANGUAGE C OUTPUT_NAME cling)
