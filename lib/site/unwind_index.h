// The functions of a module's .eh_frame section, sorted by address.
#pragma once

#include <cstdint>
#include <span>

#include "site/loaded.h"

namespace cling::site {

struct UnwindIndex {
  // Both are measured from `base`.
  struct Row {
    int32_t function;
    int32_t entry;
  };

  uintptr_t base = 0;
  std::span<const Row> rows;
};

// Empty if there is none. `gcc -static` and musl-gcc have the linker write none, so this makes one.
UnwindIndex unwind_index_of(const Loaded& module);

}  // namespace cling::site
