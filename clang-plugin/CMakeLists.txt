# One plugin for each Clang: the one that Clang_DIR names, or else the one that compiles this
# project, or else every one that is installed.
#
# A plugin needs only headers, since the compiler that loads it supplies the code. So this does not
# use find_package(Clang), which serves one version and wants every Clang tool installed.

set(Clang_DIR "" CACHE PATH "The folder with ClangConfig.cmake of the one Clang to build for")
set(oldest_clang 19)
set(newest_clang 22)

if(Clang_DIR)
  set(candidates ${Clang_DIR})
elseif(NOT CMAKE_CROSSCOMPILING) # The plugin runs where the compiler does.
  set(patterns /usr/lib/llvm-*/lib/cmake/clang)
  foreach(prefix IN LISTS CMAKE_PREFIX_PATH CMAKE_SYSTEM_PREFIX_PATH)
    list(APPEND patterns ${prefix}/lib/cmake/clang ${prefix}/lib64/cmake/clang)
  endforeach()
  file(GLOB candidates ${patterns})
endif()

set(versions)
foreach(candidate IN LISTS candidates)
  file(REAL_PATH ${candidate} root)
  cmake_path(SET root NORMALIZE ${root}/../../..)
  if(NOT EXISTS ${root}include/clang/Basic/Version.inc OR NOT EXISTS ${root}include/llvm/Pass.h)
    continue()
  endif()
  file(STRINGS ${root}include/clang/Basic/Version.inc major REGEX "CLANG_VERSION_MAJOR ")
  string(REGEX MATCH "[0-9]+" major "${major}")
  if(major GREATER_EQUAL oldest_clang AND major LESS_EQUAL newest_clang AND NOT major IN_LIST versions)
    list(APPEND versions ${major})
    set(root_${major} ${root})
  endif()
endforeach()

if(NOT versions)
  set(wanted "Clang ${oldest_clang} to ${newest_clang} with its own and LLVM's headers")
  if(Clang_DIR)
    message(FATAL_ERROR "Clang_DIR=${Clang_DIR} does not lead to a ${wanted}")
  endif()
  message(STATUS "Skipping the Clang plugin: found no ${wanted}")
endif()

string(REGEX MATCH "^[0-9]+" compiler_major "${CMAKE_CXX_COMPILER_VERSION}")
if(NOT PROJECT_IS_TOP_LEVEL AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND compiler_major IN_LIST versions)
  set(versions ${compiler_major})
endif()

set(sources barriers.cpp call_marks.cpp expressions.cpp memory_accesses.cpp object_types.cpp
            plugin.cpp pool_pass.cpp refcount_pass.cpp source.cpp store_groups.cpp wrappers.cpp)
foreach(major IN LISTS versions)
  message(STATUS "Building the plugin for Clang ${major}")
  set(plugin cling_plugin_${major})
  set(folder cling-malloc/clang-${major})
  add_library(${plugin} MODULE ${sources})
  target_include_directories(${plugin} PRIVATE ${PROJECT_SOURCE_DIR}/lib)
  target_include_directories(${plugin} SYSTEM PRIVATE ${root_${major}}include)
  # Reading Clang's headers is most of the build, so read them once. The plugin's own code is too
  # small a part of a compilation to repay more optimisation.
  target_compile_options(${plugin} PRIVATE -O1 -fno-rtti -fno-exceptions)
  # GCC sees a null `this` in Clang's headers, on a path that cannot be taken.
  target_compile_options(${plugin} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-nonnull>)
  target_compile_definitions(${plugin} PRIVATE NDEBUG)
  set_target_properties(${plugin} PROPERTIES
    UNITY_BUILD ON
    PREFIX ""
    OUTPUT_NAME cling-plugin
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${folder}
    VISIBILITY_INLINES_HIDDEN ON
    CLING_CLANG_ROOT ${root_${major}})
  # Otherwise a plugin is built only if cling_instrument asks for it.
  if(PROJECT_IS_TOP_LEVEL OR CLING_INSTALL)
    install(TARGETS ${plugin} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/${folder})
  else()
    set_target_properties(${plugin} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endforeach()

# Never built. It gives editors and clang-tidy the command for each file that a unity build hides.
if(versions AND CMAKE_EXPORT_COMPILE_COMMANDS)
  add_library(cling_plugin_files OBJECT EXCLUDE_FROM_ALL ${sources})
  target_include_directories(cling_plugin_files PRIVATE ${PROJECT_SOURCE_DIR}/lib)
  list(GET versions 0 major)
  target_include_directories(cling_plugin_files SYSTEM PRIVATE ${root_${major}}include)
endif()

set(CLING_PLUGIN_VERSIONS "${versions}" CACHE INTERNAL "The Clang versions that have a plugin")
include(${PROJECT_SOURCE_DIR}/cmake/ClingInstrument.cmake)
