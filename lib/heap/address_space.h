// The heap's addresses. They are reserved in modest steps, opened as they are needed, handed out
// once, and not unmapped while a pointer may remain: the kernel would give them to anyone.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "os/extent.h"
#include "os/lock.h"
#include "support/callback.h"

namespace cling::heap {

// Dense memory is expected to be filled soon, so its pages are fetched ahead and in bulk.
enum class Density : uint8_t { kSparse, kDense };

// Any number of threads may use it at once, under any lock but the meta-heap's. It takes that one
// to open or reserve more, and fork holds it.
class AddressSpace {
 public:
  struct Grant {
    // Never used before, and covered by the block map. Empty on failure.
    Extent blocks;
    // For fetch_pages(), best under no lock. No other grant has the same.
    Extent ahead;
  };

  // `size` and `alignment` are multiples of the block size. Takes no lock if the blocks are open
  // already, unless recover_addresses is on.
  Grant take(size_t size, size_t alignment, Density density);

  // For dense memory that gets guards, which would split each huge page at once. Call it first.
  void forgo_huge_pages() { forgoes_huge_pages_ = true; }
  // Gives back the pages that were fetched ahead and are not handed out yet.
  void return_ahead();

  // Unmaps what was handed out and is clear in the block map. For recover_addresses only, under
  // which take() claims its blocks there.
  void unmap_unowned();

  // The part of each reservation that is open. Takes no lock.
  void for_each_extent(Callback<void(Extent)> visit) const;
  size_t reserved_bytes() const { return reserved_; }

 private:
  // The atomic fields only grow, except in return_ahead(), and the lock guards the others.
  struct Reservation {
    Extent extent;
    // What lies below these is handed out, fetched if it is dense, and open.
    std::atomic<uintptr_t> next;
    std::atomic<uintptr_t> fetched_end;
    std::atomic<uintptr_t> open_end;
    // With its guards. Empty once all is unmapped.
    Extent mapped;
    // A record stays on this list for good.
    Reservation* older;
    Reservation* next_spare;
  };

  // Hands out the addresses of one reservation after another, in order. Written under the lock.
  using Stream = std::atomic<Reservation*>;

  Grant bump(Reservation* reservation, size_t size, size_t alignment, Density density);
  Extent look_ahead(Reservation& reservation, Extent blocks);

  // These need the lock.
  Grant grow_and_take(size_t size, size_t alignment, Density density, const os::Hold& hold);
  Grant take_alone(size_t size, size_t alignment, const os::Hold& hold);
  bool renew(Stream& stream, size_t reservation_size, size_t size, size_t alignment,
             const os::Hold& hold);
  static size_t unused(const Reservation* reservation);
  void trim_unused(Reservation* reservation);
  bool make_spare_record(const os::Hold& hold);
  Reservation* add_record(Extent extent, uintptr_t open_end, Extent mapped);
  void unmap_unowned(Reservation& reservation, const os::Hold& hold);
  void cut(Reservation& reservation, Extent hole, bool is_tail, const os::Hold& hold);

  Stream sparse_ = nullptr;
  Stream dense_ = nullptr;
  std::atomic<size_t> fetched_ = 0;
  bool forgoes_huge_pages_ = false;
  std::atomic<Reservation*> newest_ = nullptr;
  // Records that stand for no addresses, and the number of the others.
  Reservation* spare_ = nullptr;
  size_t record_count_ = 0;
  std::atomic<size_t> reserved_ = 0;
};

// From this size on, blocks start where a huge page would, so that move_pages() can serve them.
inline constexpr size_t kSmallestMovable = 32 * kMiB;

// Whether mlockall(MCL_FUTURE) was in force when addresses were last opened. They then get pages at
// once, so spare ones are not free.
bool are_new_pages_locked();

}  // namespace cling::heap
