#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "support/relaxed.h"

namespace cling::hardened {

// How many candidates to keep beside the one that is taken. They cost memory, so the more of them
// the process has, the more allocations a second it takes to earn another.
class Allowance {
 public:
  static size_t most(size_t slot_size);
  // Whether a candidate takes more than one allocation to earn.
  static bool is_scarce();

  size_t count() const { return count_; }
  // Threads that race lose some credit.
  void note_allocations(size_t allocations, size_t slot_size);
  void give_up(size_t slot_size);

 private:
  Relaxed<uint16_t> credit_;
  Relaxed<uint8_t> period_;
  std::atomic<uint8_t> count_ = 0;
};

}  // namespace cling::hardened
