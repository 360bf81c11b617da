// The inline part of os/libc.h, for glibc 2.28 and later.
#pragma once

#include <gnu/lib-names.h>
#include <link.h>

#include "os/names.h"

namespace cling::os {

namespace detail {
// From glibc 2.32. NOLINTNEXTLINE(bugprone-dynamic-static-initializers)
[[gnu::weak, gnu::visibility("default")]] extern char single_threaded asm("__libc_single_threaded");
bool is_alone_by_descriptor();
}  // namespace detail

inline bool is_single_threaded() {
  if (&detail::single_threaded == nullptr) [[unlikely]]
    return detail::is_alone_by_descriptor();
  return detail::single_threaded != 0;
}

inline bool is_surely_single_threaded() {
  return &detail::single_threaded != nullptr && detail::single_threaded != 0;
}

inline const r_debug* loader_state() { return _r_debug.r_ldbase != 0 ? &_r_debug : nullptr; }

// Before 2.34, threads and dlsym have files of their own.
inline bool is_part_of_libc(const link_map& map) {
  const char* name = file_name(map.l_name);
  return are_equal(name, LIBC_SO) || are_equal(name, LIBPTHREAD_SO) || are_equal(name, LIBDL_SO);
}

inline constexpr bool kLoaderAddsBias = true;
inline constexpr bool kLoaderUsesMalloc = true;
inline constexpr bool kForkKeepsRobustList = false;
inline constexpr int kSignalsOfLibc = 2;

}  // namespace cling::os
