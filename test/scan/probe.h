// A target that looks for a few made-up addresses, and a way to store one that leaves no copy.
#pragma once

#include <gtest/gtest.h>

#include <bitset>

#include "os/platform.h"
#include "scan/scanner.h"
#include CLING_FOR_PROCESSOR(scan, hiding.h)

namespace cling {

inline constexpr size_t kObjects = 64;
inline constexpr size_t kObjectSize = 64;
// The complement of an address that nothing maps.
inline constexpr uintptr_t kHiddenBase = ~uintptr_t{0x2a'1e70'0000};

constexpr uintptr_t hidden(size_t object) { return kHiddenBase - object * kObjectSize; }

inline void plant(volatile void* place, size_t object = 0) { store_flipped(place, hidden(object)); }

class Probe : public scan::Target {
 public:
  Probe() { scan::prepare(); }

  bool scan() {
    marks.reset();
    const os::Hold hold(scan::lock());
    outcome = scan::collect(*this);
    return outcome.complete;
  }

  bool finds(size_t object = 0) {
    EXPECT_TRUE(scan());
    return marks[object];
  }

  bool condemn(scan::Filter& filter) override {
    if (!filter.reset(0, 4)) return false;
    filter.add(Extent::at(base(), kObjects * kObjectSize));
    return true;
  }

  void mark(uintptr_t address) override { marks[(address - base()) / kObjectSize] = true; }

  Swept sweep(bool complete) override {
    swept_as_complete = complete;
    return {};
  }

  std::bitset<kObjects> marks;
  scan::Outcome outcome;
  bool swept_as_complete = false;

 private:
  static uintptr_t base() {
    const volatile uintptr_t complement = kHiddenBase;
    return ~complement;
  }
};

}  // namespace cling
