// For api/libc_functions.cpp. musl has no indirect functions, so a constructor finds the function
// of each wrapper. Until then, each call does.
#pragma once

#include <spawn.h>

#include <atomic>

#include "api/bound_function.h"
#include "api/export.h"
#include "os/sealed.h"

// Relaxed: either address is of code that is there already.
#define CLING_BIND_TO_LIBC_AS(name, public_name)                                                 \
  extern "C" CLING_EXPORT cling::BoundFunction __real_##name;                                    \
  static cling::Word cling_find_and_call_##name(cling::Word first, cling::Word second,           \
                                                cling::Word third, cling::Word fourth) {         \
    return cling::own_definition_of_libc(public_name, __real_##name)(first, second, third,       \
                                                                     fourth);                    \
  }                                                                                              \
  CLING_SEALED static constinit std::atomic<cling::BoundFunction*> cling_bound_##name =          \
      cling_find_and_call_##name;                                                                \
  [[gnu::constructor(101)]] static void cling_bind_##name() {                                    \
    cling_bound_##name = cling::own_definition_of_libc(public_name, __real_##name);              \
  }                                                                                              \
  extern "C" cling::Word __wrap_##name(cling::Word first, cling::Word second, cling::Word third, \
                                       cling::Word fourth) {                                     \
    return cling_bound_##name.load(std::memory_order_relaxed)(first, second, third, fourth);     \
  }                                                                                              \
  static_assert(true)
#define CLING_BIND_TO_LIBC(name) CLING_BIND_TO_LIBC_AS(name, #name)

// NOLINTBEGIN(bugprone-reserved-identifier,misc-definitions-in-headers)
// Only libc.a has this name, in a member that posix_spawn brings in.
extern "C" CLING_EXPORT [[gnu::weak]] cling::BoundFunction __real___sigaction;
[[gnu::used]] static constexpr auto kBringsSigaction = posix_spawn;
CLING_BIND_TO_LIBC_AS(__sigaction, "sigaction");

CLING_BIND_TO_LIBC(dl_iterate_phdr);
CLING_BIND_TO_LIBC(pthread_attr_getstack);
CLING_BIND_TO_LIBC(pthread_getattr_np);
// NOLINTEND(bugprone-reserved-identifier,misc-definitions-in-headers)
