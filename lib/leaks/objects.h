// The live objects of one moment, and the pointers between them.
#pragma once

#include <cstdint>
#include <span>

#include "guard/stored_stacks.h"
#include "leaks/extents.h"
#include "leaks/mapped.h"
#include "modes/mode.h"

namespace cling::leaks {

enum class Reach : uint8_t { kUnreached, kReachable, kSuppressed, kDirect, kIndirect };

struct Object {
  bool is_leaked() const { return reach == Reach::kDirect || reach == Reach::kIndirect; }

  uintptr_t address;
  size_t size : 48;
  Reach reach : 3;
  bool is_slot : 1;
  // It looks like the header of an empty array, and a pointer that can be reached is to its end.
  bool may_be_empty_array : 1;
  // Another unreached object points to it.
  bool has_holder : 1;
  // What the scan before this one made of it.
  Reach earlier : 3;
  Site site;
  guard::StackId stack;
};

// Until the last of these steps the other threads stay stopped. None takes a lock.
class Objects {
 public:
  // False if there is no memory.
  [[nodiscard]] bool list(Mode& mode);
  void for_each_own_mapping(Callback<void(Extent)> visit) const;

  // Of a huge object, only the pages that are named here are read.
  void note_used(Extent pages);
  void mark_root(uintptr_t address);
  // Gives every object its reach. It counts as leaked only if it did in an `earlier` scan too.
  void trace(const Objects* earlier);

  // By address, until the caller sorts them otherwise.
  std::span<Object> all() const { return objects_.items(); }

 private:
  // The object that starts at or below `address`, or null.
  Object* find_below(uintptr_t address);
  Object* find(uintptr_t address);
  void for_each_word(const Object& object, Callback<void(std::span<const uintptr_t>)> visit);
  void mark(Object& object, Reach reach);
  // Follows the pointers of the objects that were marked.
  void spread(Reach reach, const Object* leader = nullptr);
  void take_over(const Objects& earlier);
  void divide_leaks();

  Mapped<Object> objects_;
  // Indices of the objects that are marked and not read yet.
  Mapped<uint32_t> pending_;
  Extents used_;
  bool is_used_known_ = true;
  Extent bounds_;
  size_t last_found_ = 0;
};

}  // namespace cling::leaks
