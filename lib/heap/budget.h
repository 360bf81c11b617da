// What one thread may keep to itself. All threads draw on one reserve for each kind of thing, so
// adding threads does not multiply the memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "support/relaxed.h"

namespace cling::heap {

// For one thread at a time.
class Budget {
 public:
  enum Kind : uint8_t {
    kTables,   // Bins and cached routes. The meta-heap never takes these back.
    kCursors,  // Buckets under a cursor. Only their thread can give them up.
    kSpares,   // Its other buckets with free slots.
  };

  constexpr explicit Budget(Kind kind) : kind_(kind) {}

  // Whether the thread may have `total` bytes, if need be by drawing on the reserve.
  bool covers(size_t total);
  // Gives the reserve back what `total` bytes do not need.
  void settle(size_t total);
  // Adds to what it may have whatever the reserve holds. This halves with each period.
  void earn(size_t bytes);
  // Whether half of the reserve is left.
  bool is_ample() const;
  // A hint for any thread.
  bool has_drawn() const { return drawn_ != 0; }

 private:
  Relaxed<size_t> drawn_ = 0;
  size_t earned_ = 0;
  uint32_t period_ = 0;
  Kind kind_;
};

}  // namespace cling::heap
