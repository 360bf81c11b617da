// The heap's addresses. They are reserved in modest steps, opened as they are needed, handed out
// once, and not unmapped while a pointer may remain: the kernel would give them to anyone.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "os/extent.h"
#include "support/callback.h"

namespace cling::heap {

// Dense memory is expected to be filled soon, so its pages are fetched ahead and in bulk.
enum class Density : uint8_t { kSparse, kDense };

// Needs the central lock, except where it says otherwise.
class AddressSpace {
 public:
  struct Grant {
    // Never used before, and covered by the block map. Empty on failure.
    Extent blocks;
    // For fetch_pages(), once the lock is dropped.
    Extent ahead;
  };

  // `size` and `alignment` are multiples of the block size.
  Grant take(size_t size, size_t alignment, Density density);

  // Unmaps what was handed out and has no entry in the block map. For recover_addresses only.
  void unmap_unowned();

  // The part of each reservation that is open. Takes no lock.
  void for_each_extent(Callback<void(Extent)> visit) const;
  size_t reserved_bytes() const { return reserved_; }

 private:
  struct Reservation {
    Extent extent;
    std::atomic<uintptr_t> open_end;
    // With its guards, and what alignment has left over. Empty once all is unmapped.
    Extent mapped;
    // A record stays on this list for good.
    Reservation* older;
    Reservation* next_spare;
  };

  // Hands out the addresses of one reservation after another, in order.
  struct Stream {
    Reservation* reservation = nullptr;
    uintptr_t next = 0;
    uintptr_t fetched_end = 0;
    size_t taken = 0;
  };

  static bool has_room(const Stream& stream, size_t size, size_t alignment);
  static Extent advance(Stream& stream, size_t size, size_t alignment);
  static Extent look_ahead(Stream& stream, Extent blocks);
  static size_t unused(const Stream& stream);
  bool renew(Stream& stream, size_t reservation_size, size_t size, size_t alignment);
  void trim_unused(Stream& stream);
  Reservation* add_record(Extent extent, uintptr_t open_end, Extent mapped);
  bool make_spare_record();
  void unmap_unowned(Reservation& reservation);
  void cut(Reservation& reservation, Extent hole, bool is_tail);

  Stream sparse_;
  Stream dense_;
  std::atomic<Reservation*> newest_ = nullptr;
  // Records that stand for no addresses, and the number of the others.
  Reservation* spare_ = nullptr;
  size_t record_count_ = 0;
  size_t reserved_ = 0;
};

// Gives pages to `extent` now, as huge pages where whole ones fit. Takes no lock.
void fetch_pages(Extent extent);

// Lets an object fault in as huge pages. Takes no lock.
void expect_filling(Extent object);

}  // namespace cling::heap
