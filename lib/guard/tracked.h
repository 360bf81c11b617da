// An object that has pages of its own, which its free revokes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "guard/stored_stacks.h"
#include "os/extent.h"
#include "os/signals.h"
#include "report/bad_free.h"

namespace cling::guard {

enum class Life : uint8_t {
  kUnused,
  kLive,
  // Freed, and its guard may not stand yet.
  kDying,
  kDead,
  // Dead, and the scan in progress has found no pointer to it so far.
  kCondemned,
};

// Which functions may free an object.
enum class Family : uint8_t { kMalloc, kNew, kNewArray, kAny };

// How a live object was asked for. A new one has zeroes.
struct Origin {
  Family family : 2;
  // The logarithm of the alignment that the call stated, or zero.
  uint8_t alignment_shift : 6;
};

// A copy of what is known about one.
struct Tracked {
  uintptr_t address;
  size_t size;
  Life life;
  // Stored with the object's site.
  StackId allocation;
  StackId release;
  Origin origin;
  // Its overflow has been reported, and gets no second report.
  bool is_excused;

  Extent bytes() const { return Extent::at(address, size); }
  report::History history() const {
    return {stored_stacks.frames(allocation), stored_stacks.frames(release)};
  }
  report::Object object() const { return {address, size, stored_stacks.site(allocation)}; }

  // Each of the rest ends the process once it has reported, unless halt_on_error=0.

  // Whether `pointer` is the start of the object, and the object is live. Reports if not.
  [[nodiscard]] bool check_live(const void* pointer, Operation operation) const;
  void report_double_free() const;
  void report_damaged_canary(uintptr_t damage,
                             const std::optional<report::Object>& suspect = {}) const;

  // Reports a use after free, unless the object is live. True if the access may be tried again:
  // `pages` have then lost their guard. They are empty where that would not be safe.
  bool handle_fault(const Access& access, Extent pages) const;
  // The same for an access outside it, which a guard has stopped.
  void handle_overflow(const Access& access, Extent pages) const;
};

// For a check at exit, which a signal handler may call while its own thread holds `lock`. It waits
// for a while.
bool is_stuck(os::Lock& lock);

}  // namespace cling::guard
