# Sets CLING_PROCESSOR and CLING_LIBC to the folders of lib/ that the compiler's target needs, as
# lib/os/platform.h does.

include(CheckCSourceCompiles)

function(cling_target_has variable condition)
  set(CMAKE_REQUIRED_QUIET ON)
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  check_c_source_compiles("#include <features.h>\n#if !(${condition})\n#error\n#endif\nint some;"
                          ${variable})
endfunction()

cling_target_has(CLING_IS_X86_64 "__x86_64__ && __LP64__")
cling_target_has(CLING_IS_AARCH64 "__AARCH64EL__ && __LP64__")
cling_target_has(CLING_IS_GLIBC "__GLIBC__")

if(CLING_IS_X86_64)
  set(CLING_PROCESSOR x86_64)
elseif(CLING_IS_AARCH64)
  set(CLING_PROCESSOR aarch64)
else()
  message(FATAL_ERROR "Cling supports Linux on x86-64 and little-endian aarch64, and "
                      "${CMAKE_C_COMPILER} compiles for neither.")
endif()

if(CLING_IS_GLIBC)
  set(CLING_LIBC glibc)
else()
  set(CLING_LIBC musl)
endif()

# Removes from a list of sources, named from the current folder, those of other platforms.
function(cling_keep_own_platform sources)
  set(others x86_64 aarch64 glibc musl)
  list(REMOVE_ITEM others ${CLING_PROCESSOR} ${CLING_LIBC})
  list(JOIN others | others)
  list(FILTER ${sources} EXCLUDE REGEX "(^|/)(${others})/")
  set(${sources} ${${sources}} PARENT_SCOPE)
endfunction()
