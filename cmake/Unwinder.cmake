# Makes a private copy of LLVM's libunwind, as one object file: ${CLING_UNWINDER_OBJECT}.
#
# Only the calls that lib/site makes stay global, because its _Unwind_* symbols would break a
# program's catch. Its calls to libc functions that are unsafe inside malloc go to the stubs in
# lib/site/libunwind_stubs.cpp, which also replaces its one writable pointer to code.

set(CLING_UNWINDER_SOURCE "" CACHE PATH "The libunwind folder of LLVM's source, to build it from")

# From version 20, libunwind makes a call between loading x17 with a signed return address and
# authenticating it, and GCC drops the load. This makes a copy of the source that calls first.
function(cling_copy_mended_unwinder folder)
  set(header DwarfInstructions.hpp)
  file(COPY ${CLING_UNWINDER_SOURCE}/src/ DESTINATION ${folder} PATTERN ${header} EXCLUDE)
  file(READ ${CLING_UNWINDER_SOURCE}/src/${header} text)
  string(REGEX REPLACE "(register [a-z ]+ x17 [^#]*)if .(isReturnAddressSignedWithPC[^)]*.)."
         "const bool with_pc = \\2;\n\\1if (with_pc)" text "${text}")
  file(GENERATE OUTPUT ${folder}/${header} CONTENT "${text}")
endfunction()

if(CLING_UNWINDER_SOURCE)
  if(NOT EXISTS ${CLING_UNWINDER_SOURCE}/src/libunwind.cpp)
    message(FATAL_ERROR "CLING_UNWINDER_SOURCE is not the libunwind folder of LLVM's source: "
                        "there is no ${CLING_UNWINDER_SOURCE}/src/libunwind.cpp.")
  endif()
  enable_language(ASM)
  set(sources libunwind.cpp UnwindRegistersRestore.S UnwindRegistersSave.S)
  cling_copy_mended_unwinder(${CMAKE_CURRENT_BINARY_DIR}/libunwind)
  list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_BINARY_DIR}/libunwind/)
  add_library(cling_libunwind STATIC EXCLUDE_FROM_ALL ${sources})
  set(CLING_UNWINDER_INCLUDE ${CLING_UNWINDER_SOURCE}/include)
  target_include_directories(cling_libunwind PRIVATE ${CLING_UNWINDER_INCLUDE})
  target_compile_definitions(cling_libunwind PRIVATE
    NDEBUG _LIBUNWIND_IS_NATIVE_ONLY _LIBUNWIND_HAS_NO_THREADS _LIBUNWIND_NO_HEAP
    _LIBUNWIND_USE_DLADDR=0)
  target_compile_options(cling_libunwind PRIVATE
    -w -Os -fno-plt -fno-lto -ffunction-sections -funwind-tables
    "$<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions;-fno-rtti>"
    $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-gnu-unique>)
  set_target_properties(cling_libunwind PROPERTIES
    POSITION_INDEPENDENT_CODE ON INTERPROCEDURAL_OPTIMIZATION OFF UNITY_BUILD OFF
    ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  set(unwinder_archive $<TARGET_FILE:cling_libunwind>)
else()
  file(GLOB llvm_folders /usr/lib/llvm-*/lib)
  list(SORT llvm_folders COMPARE NATURAL ORDER DESCENDING)
  find_library(CLING_UNWINDER_ARCHIVE libunwind.a PATHS ${llvm_folders} NO_DEFAULT_PATH
               DOC "LLVM's libunwind.a")
  find_path(CLING_UNWINDER_INCLUDE __libunwind_config.h PATH_SUFFIXES libunwind
            DOC "The folder of LLVM's libunwind.h")
  if(NOT CLING_UNWINDER_ARCHIVE OR NOT CLING_UNWINDER_INCLUDE)
    message(FATAL_ERROR "Cling needs LLVM's libunwind, of any version. On Debian and Ubuntu that is "
                        "libunwind-19-dev or libunwind-14-dev (libunwind-dev is another library), and "
                        "tools/install-dependencies build installs it. Elsewhere, as on RHEL, set "
                        "CLING_UNWINDER_SOURCE to the libunwind folder of LLVM's source, or set "
                        "CLING_UNWINDER_ARCHIVE and CLING_UNWINDER_INCLUDE.")
  endif()
  set(unwinder_archive ${CLING_UNWINDER_ARCHIVE})
endif()

set(used unw_getcontext unw_init_local unw_step unw_get_reg unw_get_fpreg unw_set_reg)
list(TRANSFORM used PREPEND --undefined= OUTPUT_VARIABLE pull)
list(TRANSFORM used PREPEND --keep-global-symbol= OUTPUT_VARIABLE keep)

set(CLING_UNWINDER_OBJECT ${CMAKE_CURRENT_BINARY_DIR}/unwinder.o)
add_custom_command(
  OUTPUT ${CLING_UNWINDER_OBJECT}
  COMMAND ${CMAKE_LINKER} -r --force-group-allocation ${pull} ${unwinder_archive}
          -o ${CLING_UNWINDER_OBJECT}
  COMMAND ${CMAKE_OBJCOPY} ${keep} --wildcard --keep-global-symbol=_ZZN9libunwind*dlFindObject*
          --redefine-sym dl_iterate_phdr=cling_unwinder_dl_iterate_phdr ${CLING_UNWINDER_OBJECT}
  DEPENDS ${unwinder_archive}
  VERBATIM)
# objcopy gives one new name to only one old name in a run.
foreach(function dlsym getenv pthread_rwlock_rdlock pthread_rwlock_wrlock pthread_rwlock_unlock)
  add_custom_command(OUTPUT ${CLING_UNWINDER_OBJECT} APPEND
    COMMAND ${CMAKE_OBJCOPY} --redefine-sym ${function}=cling_unwinder_nothing
            ${CLING_UNWINDER_OBJECT})
endforeach()
add_custom_target(cling_unwinder DEPENDS ${CLING_UNWINDER_OBJECT})
