// The life of an object that has whole private pages to itself: sample's, and some of detect's.
// Its owner finds the pages, keeps the guard page beside them, and decides when they serve again.
#pragma once

#include <atomic>
#include <cstddef>
#include <optional>

#include "guard/guard_pages.h"
#include "guard/tracked.h"

namespace cling::guard {

// All zeroes are an unused one. Whoever holds the object changes it, under the owner's lock where
// it says so; once the object is dead, the holder of that lock does. A reader needs no lock.
struct PagedObject {
  // The least canary on a side where the object meets no guard page.
  static constexpr size_t kLeastCanary = 64;

  // Makes it live, with the reference to `stack`. `open_pages` hold `bytes`, and the rest of them
  // becomes the canary.
  void begin(Extent open_pages, Extent bytes, StackId stack);
  // Under the lock.
  void resize(Extent open_pages, size_t new_size);

  std::optional<Tracked> describe() const {
    const Life now = life;
    if (now == Life::kUnused) return std::nullopt;
    return Tracked{address, size, now, allocation, release, origin, is_excused};
  }
  void annotate(const Tracked& object) {
    origin = object.origin;
    is_excused = object.is_excused;
  }

  // Reports a write to the canary, but for the `skipped` bytes just after the object.
  void check_canary(size_t skipped = 0);
  // The same, for any object. It takes the lock.
  void check_at_exit(os::Lock& lock);

  // Under the lock. Takes over the reference to `stack`. Of two threads that free the object, one
  // gets false, and reports that once it has dropped the lock.
  [[nodiscard]] bool begin_release(StackId stack);
  // `room` is all that the owner gave, and now has this guard. It is left without contents.
  void end_release(Extent room, Guard installed);
  // Makes a dead one unused, and its room accessible. With false it stays dead.
  [[nodiscard]] bool reopen(Extent room, GuardPages& guards);

  Extent pages;
  uintptr_t address;
  size_t size;
  StackId allocation;
  StackId release;
  std::atomic<Life> life;
  Guard guard;
  Origin origin;
  bool is_excused;
  // Whether an access that a guard stopped may have been let through. The faulting thread sets it.
  std::atomic<bool> is_opened;

 private:
  Extent canary_before() const;
  Extent canary_after(size_t skipped = 0) const;
  std::optional<uintptr_t> find_damage(size_t skipped) const;
};

}  // namespace cling::guard
