// The addresses of the views, within a budget of mappings and of address space.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>

#include "modes/detect/view.h"
#include "os/processor.h"
#include "support/sparse_array.h"

namespace cling::detect {

// A span, and so a view, is a power of two between these.
inline constexpr size_t kSmallestSpan = 64 * kKiB;
inline constexpr size_t kLargestSpan = 64 * kMiB;

// Needs the lock of the aliases, except where it says otherwise.
class ViewSpace {
 public:
  explicit ViewSpace(size_t address_budget) : address_budget_(address_budget) {}

  // A new view of `pages`, with every alias unused. Null if a budget or the kernel refuses.
  View* map(Extent pages);
  // For a view with no alias taken, which is on no list. Its addresses may serve any span next.
  void unmap(View& view);

  // These four take no lock.
  View* find(uintptr_t address) const {
    const auto* entry =
        address >> os::kAddressBits == 0 ? views_.find(address / kSmallestSpan) : nullptr;
    return entry == nullptr ? nullptr : entry->load();
  }
  void for_each_reservation(Callback<void(Extent)> visit) const;
  // Those that are not mapped too.
  void for_each_view(Callback<void(const View&)> visit) const;
  size_t reserved_bytes() const { return reserved_; }

  size_t mapped_views() const { return mapped_; }

 private:
  struct Reservation {
    Extent extent;
    const Reservation* older;
  };

  ViewList& unmapped_of_size(size_t size) { return unmapped_[std::countr_zero(size)]; }
  View* create(size_t size);
  bool reserve(size_t least);

  const size_t address_budget_;
  std::atomic<size_t> reserved_ = 0;
  size_t mapped_ = 0;
  std::atomic<const Reservation*> newest_ = nullptr;
  // What is left of the newest reservation.
  Extent unused_;
  std::array<ViewList, std::bit_width(kLargestSpan)> unmapped_{};
  SparseArray<std::atomic<View*>, (size_t{1} << os::kAddressBits) / kSmallestSpan, size_t{1} << 18>
      views_;
};

}  // namespace cling::detect
