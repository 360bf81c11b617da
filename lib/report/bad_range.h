// A function of libc is about to read or write bytes that are not all in one live object.
#pragma once

#include <cstdint>
#include <string_view>

#include "report/report.h"

namespace cling::report {

struct Range {
  std::string_view function;
  bool is_write;
  uintptr_t address;
  size_t size;
  // False where the end depends on bytes that must not be read.
  bool is_size_known;
};

// use-after-free if `object` is freed, and otherwise heap-overflow. Returns under halt_on_error=0.
[[gnu::cold]] void bad_range(const Range& range, const Object& object, bool is_freed,
                             const History& history);

}  // namespace cling::report
