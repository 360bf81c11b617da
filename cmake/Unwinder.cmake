# Makes a private copy of LLVM's libunwind, as one object file: ${CLING_UNWINDER_OBJECT}.
#
# Only the calls that lib/site makes stay global, because its _Unwind_* symbols would break a
# program's catch. Its calls to libc functions that are unsafe inside malloc go to the stubs in
# lib/site/libunwind_stubs.cpp.

file(GLOB llvm_folders /usr/lib/llvm-*/lib)
list(SORT llvm_folders COMPARE NATURAL ORDER DESCENDING)
find_library(CLING_UNWINDER_ARCHIVE libunwind.a PATHS ${llvm_folders} NO_DEFAULT_PATH
             DOC "LLVM's libunwind.a")
find_path(CLING_UNWINDER_INCLUDE __libunwind_config.h PATH_SUFFIXES libunwind
          DOC "The folder of LLVM's libunwind.h")
if(NOT CLING_UNWINDER_ARCHIVE OR NOT CLING_UNWINDER_INCLUDE)
  message(FATAL_ERROR "Cling needs LLVM's libunwind (libunwind-19-dev; libunwind-dev is another "
                      "library). Run tools/install-dependencies build, or set "
                      "CLING_UNWINDER_ARCHIVE and CLING_UNWINDER_INCLUDE.")
endif()

# An older one finds code only by dl_iterate_phdr, which is unsafe inside malloc.
file(STRINGS ${CLING_UNWINDER_ARCHIVE} finds_code_without_lock REGEX _dl_find_object LIMIT_COUNT 1)
if(NOT finds_code_without_lock)
  set(too_old ${CLING_UNWINDER_ARCHIVE})
  unset(CLING_UNWINDER_ARCHIVE CACHE)
  message(FATAL_ERROR "${too_old} does not use _dl_find_object, so Cling could not walk stacks with "
                      "it. Cling needs LLVM's libunwind 16 or later, built for glibc 2.35 or later. "
                      "Run tools/install-dependencies build, or set CLING_UNWINDER_ARCHIVE.")
endif()

set(used unw_getcontext unw_init_local unw_step unw_get_reg)
list(TRANSFORM used PREPEND --undefined= OUTPUT_VARIABLE pull)
list(TRANSFORM used PREPEND --keep-global-symbol= OUTPUT_VARIABLE keep)

set(CLING_UNWINDER_OBJECT ${CMAKE_CURRENT_BINARY_DIR}/unwinder.o)
add_custom_command(
  OUTPUT ${CLING_UNWINDER_OBJECT}
  COMMAND ${CMAKE_LINKER} -r --force-group-allocation ${pull} ${CLING_UNWINDER_ARCHIVE}
          -o ${CLING_UNWINDER_OBJECT}
  COMMAND ${CMAKE_OBJCOPY} ${keep} --redefine-sym dlsym=cling_unwinder_dlsym
          --redefine-sym getenv=cling_unwinder_getenv ${CLING_UNWINDER_OBJECT}
  DEPENDS ${CLING_UNWINDER_ARCHIVE}
  VERBATIM)
# objcopy gives one new name to only one old name in a run.
foreach(function dl_iterate_phdr pthread_rwlock_rdlock pthread_rwlock_wrlock pthread_rwlock_unlock)
  add_custom_command(OUTPUT ${CLING_UNWINDER_OBJECT} APPEND
    COMMAND ${CMAKE_OBJCOPY} --redefine-sym ${function}=cling_unwinder_nothing
            ${CLING_UNWINDER_OBJECT})
endforeach()
add_custom_target(cling_unwinder DEPENDS ${CLING_UNWINDER_OBJECT})
