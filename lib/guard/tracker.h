// The objects whose exact bounds are known: all that detect checks, or those that sample chose.
#pragma once

#include <cstdint>
#include <optional>

#include "guard/tracked.h"
#include "support/callback.h"

namespace cling::guard {

// None of this takes a lock, and all of it is safe in a signal handler.
class Tracker {
 public:
  // `contents` is where the object's bytes are cheapest to read, which may be another address.
  using Visitor = Callback<void(const Tracked& object, uintptr_t contents)>;

  // The object, live or freed, whose pages or guard page hold `address`, which may be any number.
  virtual std::optional<Tracked> find_tracked(uintptr_t address) const = 0;
  // These two are for a live object that the caller holds.
  void set_origin(Tracked object, Origin origin) {
    object.origin = origin;
    annotate(object);
  }
  void excuse(Tracked object) {
    object.is_excused = true;
    if (object.life == Life::kLive) annotate(object);
  }

  // These two need the other threads stopped.
  virtual void for_each_live(Visitor visit) const = 0;
  // The addresses outside the pool heap that hold nothing but such objects.
  virtual void for_each_area(Callback<void(Extent)> visit) const = 0;

 protected:
  ~Tracker() = default;

  // Stores its last two members.
  virtual void annotate(const Tracked& object) = 0;
};

// Null unless detect or sample is running. Set at start-up.
extern constinit Tracker* tracker;

}  // namespace cling::guard
