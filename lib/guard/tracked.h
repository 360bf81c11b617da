// An object that has pages of its own, which its free revokes.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "guard/stored_stacks.h"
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

// A copy of what is known about one.
struct Tracked {
  uintptr_t address;
  size_t size;
  Life life;
  // Stored with the object's site.
  StackId allocation;
  StackId release;

  report::Object object() const { return {address, size, stored_stacks.site(allocation)}; }

  // Reports unless `pointer` is the start of the object, and the object is live.
  void expect_live(const void* pointer, Operation operation) const;
  // Makes the object's own `shared` state kDying. Of two threads that free it, one is reported.
  void begin_release(std::atomic<Life>& shared) const;
  [[noreturn]] void report_double_free() const;
  // Reports a use after free, unless the object is live.
  void expect_accessible(const Access& access) const;
};

}  // namespace cling::guard
