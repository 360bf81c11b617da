// The inline part of os/libc.h, for musl 1.2.2 and later.
#pragma once

#include <link.h>

namespace cling::os {

namespace detail {
// libc.a lacks it. NOLINTNEXTLINE(bugprone-dynamic-static-initializers)
[[gnu::weak, gnu::visibility("default")]] extern r_debug* loader_state asm("_dl_debug_addr");
}  // namespace detail

bool is_single_threaded();
inline bool is_surely_single_threaded() { return false; }

inline const r_debug* loader_state() {
  return &detail::loader_state != nullptr ? detail::loader_state : nullptr;
}

// The loader and libc are one file, under many names.
inline bool is_part_of_libc(const link_map& map) { return map.l_addr == loader_state()->r_ldbase; }

inline constexpr bool kLoaderAddsBias = false;
inline constexpr bool kLoaderUsesMalloc = false;
inline constexpr bool kForkKeepsRobustList = true;
inline constexpr int kSignalsOfLibc = 3;

}  // namespace cling::os
