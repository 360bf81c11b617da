# cling_instrument(TARGET [STATIC] [REFCOUNT | REFCOUNT_CHECK] [WRAPPERS function...])
#
# Compiles the target's C and C++ sources with the Clang plugin, and links it with cling::cling,
# or with cling::cling_static.
function(cling_instrument target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "STATIC;REFCOUNT;REFCOUNT_CHECK" "" WRAPPERS)
  if(arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "cling_instrument(${target}): bad arguments: "
                        "${arg_UNPARSED_ARGUMENTS}${arg_KEYWORDS_MISSING_VALUES}")
  endif()
  if(NOT TARGET ${target})
    message(FATAL_ERROR "cling_instrument: ${target} is not a target")
  endif()

  set(flags ${arg_WRAPPERS})
  list(TRANSFORM flags PREPEND -fplugin-arg-cling-wrapper=)
  if(arg_REFCOUNT_CHECK)
    list(APPEND flags -fplugin-arg-cling-refcount-check)
  elseif(arg_REFCOUNT)
    list(APPEND flags -fplugin-arg-cling-refcount)
  endif()

  # Only the languages that the caller has enabled count, and of those only the ones that the
  # target uses must be Clang's.
  get_target_property(sources ${target} SOURCES)
  set(has_clang FALSE)
  foreach(language C CXX)
    if(NOT CMAKE_${language}_COMPILER_ID STREQUAL "Clang")
      foreach(source IN LISTS sources)
        string(REGEX REPLACE ".*\\." "" extension "${source}")
        if(extension IN_LIST CMAKE_${language}_SOURCE_FILE_EXTENSIONS)
          message(FATAL_ERROR "cling_instrument(${target}): the plugin needs Clang, but ${source} "
                              "is compiled by ${CMAKE_${language}_COMPILER}")
        endif()
      endforeach()
      continue()
    endif()

    string(REGEX MATCH "^[0-9]+" major ${CMAKE_${language}_COMPILER_VERSION})
    if(TARGET cling_plugin_${major})
      set(plugin $<TARGET_FILE:cling_plugin_${major}>)
      add_dependencies(${target} cling_plugin_${major})
    else()
      # Installed, this file is in LIBDIR/cmake/cling-malloc.
      cmake_path(SET plugin NORMALIZE
                 ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../../cling-malloc/clang-${major}/cling-plugin.so)
      if(NOT EXISTS ${plugin})
        message(FATAL_ERROR "cling_instrument(${target}): Cling has no plugin for Clang ${major}. "
                            "Install that version's Clang and LLVM headers, and build Cling again.")
      endif()
    endif()
    foreach(flag -fplugin=${plugin} ${flags})
      target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:${language}>:${flag}>")
    endforeach()
    set(has_clang TRUE)
  endforeach()
  if(NOT has_clang)
    message(FATAL_ERROR "cling_instrument(${target}): the plugin needs Clang as the compiler")
  endif()

  set(runtime cling::cling)
  if(arg_STATIC)
    set(runtime cling::cling_static)
  endif()
  # Properties, because target_link_libraries would force one of its two signatures on the caller.
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES ${runtime})
  get_target_property(type ${target} TYPE)
  if(type MATCHES "^(STATIC|OBJECT)_LIBRARY$")
    set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES $<LINK_ONLY:${runtime}>)
  endif()
endfunction()
