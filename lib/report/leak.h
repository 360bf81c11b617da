// Objects that nothing can reach any more.
#pragma once

#include <cstddef>
#include <span>

#include "report/report.h"

namespace cling::report {

struct Amount {
  void operator+=(Amount other) {
    bytes += other.bytes;
    objects += other.objects;
  }

  size_t bytes = 0;
  size_t objects = 0;
};

// Prints as "N bytes in M objects".
Text& operator<<(Text& out, Amount amount);

// Those of one site or stack.
struct Leak {
  Amount amount;
  // False if other leaks point to them.
  bool is_direct;
  Object example;
  // Where they were allocated, if the mode knows more than the site.
  std::span<const uintptr_t> stack;
};

struct LeakTotals {
  size_t bytes() const { return direct.bytes + indirect.bytes; }
  size_t objects() const { return direct.objects + indirect.objects; }

  Amount direct;
  Amount indirect;
  Amount suppressed;
};

// Finds the names that the next two will need, which is much faster for all leaks at once.
void look_up(std::span<const Leak> leaks);
bool is_suppressed(const Leak& leak);
void list(const Leak& leak);

}  // namespace cling::report
