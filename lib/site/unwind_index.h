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

// The linker's, or the one from make_unwind_index(). Empty if there is none.
UnwindIndex unwind_index_of(const Loaded& module);

// For a static program, at start-up: `gcc -static` has the linker write no index.
void make_unwind_index(const Loaded& program);

}  // namespace cling::site
