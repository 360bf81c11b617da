// For api/libc_functions.cpp. Each wrapper is an indirect function, so the loader asks for its
// address once, and a call costs what it did.
#pragma once

#include "api/bound_function.h"
#include "api/export.h"

// A static program may ask before it has chosen its own memcpy, and so gets a function that calls
// it.
#define CLING_BIND_TO_LIBC(name)                                                    \
  extern "C" CLING_EXPORT cling::BoundFunction __real_##name;                       \
  extern "C" cling::Word cling_call_##name(cling::Word first, cling::Word second,   \
                                           cling::Word third, cling::Word fourth) { \
    return __real_##name(first, second, third, fourth);                             \
  }                                                                                 \
  extern "C" cling::BoundFunction* cling_bind_##name() {                            \
    if (cling::os::is_static_program()) return cling_call_##name;                   \
    return cling::own_definition_of_libc(#name, __real_##name);                     \
  }                                                                                 \
  extern "C" [[gnu::ifunc("cling_bind_" #name),                                     \
               gnu::visibility("hidden")]] cling::BoundFunction __wrap_##name

// NOLINTBEGIN(bugprone-reserved-identifier,misc-definitions-in-headers)
// With _FORTIFY_SOURCE.
CLING_BIND_TO_LIBC(__explicit_bzero_chk);
CLING_BIND_TO_LIBC(__memcpy_chk);
CLING_BIND_TO_LIBC(__memmove_chk);
CLING_BIND_TO_LIBC(__memset_chk);

CLING_BIND_TO_LIBC(__sigaction);

CLING_BIND_TO_LIBC(_IO_list_lock);
CLING_BIND_TO_LIBC(_IO_list_resetlock);
CLING_BIND_TO_LIBC(_IO_list_unlock);
// NOLINTEND(bugprone-reserved-identifier,misc-definitions-in-headers)
