#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "os/pages.h"
#include "os/processor.h"
#include "support/meta_heap.h"

namespace cling {

// A hash table that any thread reads without a lock or a write, and one at a time changes.
//
// An Entry has an atomic, non-zero `key`, and `is_set()`, `clear()` and `copy_from()` for the rest.
// A reader can miss an entry that exists, and can see any field as zero, because an outgrown array
// loses its pages. So zero must mean "not known" in every field, and a miss is checked again
// under the writers' lock.
template <class Entry>
class alignas(os::kCacheLineSize) PublishedTable {
  static_assert(std::has_single_bit(sizeof(Entry)));

 public:
  // The entry for `key`, or null.
  [[gnu::always_inline]] Entry* find(uint64_t key) const {
    // The mask comes first, and is published last: it is never too wide for the array.
    const size_t mask = offset_mask_;
    const uintptr_t entries = address_of(entries_.load());
    for (size_t offset = spread(key);; offset += sizeof(Entry)) {
      offset &= mask;
      Entry* entry = pointer_to<Entry>(entries + offset);
      // Relaxed: each field of the entry is published on its own.
      const uint64_t found = entry->key.load(std::memory_order_relaxed);
      if (found == key) [[likely]]
        return entry;
      // An old mask may cover a part of a new array that has no gap. Relaxed: it only ends the
      // loop.
      if (found == 0 || mask != offset_mask_.load(std::memory_order_relaxed)) return nullptr;
    }
  }

  // For writers. The entry for `key`, clear if it is new; null if the meta-heap is exhausted.
  Entry* find_or_add(uint64_t key) {
    if (Entry* entry = find(key)) return entry;
    if (used_ >= room_in(entries().size()) && !rebuild()) return nullptr;
    ++used_;
    return &claim(entries(), key);
  }

  // For writers. Gaps and cleared entries are included.
  std::span<Entry> entries() const { return {entries_.load(), offset_mask_ / sizeof(Entry) + 1}; }

 private:
  // The first array shares its page with other state. A program that outgrows it goes far past it.
  static constexpr size_t kFirstCapacity = 64;
  static constexpr size_t kSecondCapacity = 512;

  // Every page of an array is resident, and the readers that cannot wait have caches.
  static constexpr size_t room_in(size_t capacity) { return capacity * 3 / 4; }

  // Every bit of the key must reach all of the product's top bytes, which the swap brings down.
  static size_t spread(uint64_t key) {
    return __builtin_bswap64((key ^ key >> 32) * 0x9e3779b97f4a7c15U);
  }

  static Entry& claim(std::span<Entry> array, uint64_t key) {
    size_t index = spread(key) / sizeof(Entry);
    while (array[index % array.size()].key != 0) ++index;
    Entry& entry = array[index % array.size()];
    entry.key = key;
    return entry;
  }

  // Moves the entries that are set to a new array with room for as many again.
  bool rebuild() {
    const std::span<Entry> old = entries();
    size_t count = 0;
    for (const Entry& entry : old) count += entry.is_set() ? 1 : 0;
    size_t capacity = std::max(old.size(), old.data() == &kGap ? kFirstCapacity : kSecondCapacity);
    if (count > room_in(capacity) / 2) capacity *= 2;

    Entry* array = meta_heap::create_zeroed_array<Entry>(capacity, os::kCacheLineSize);
    if (array == nullptr) return false;
    // Every page is about to be read and then written, which would fault twice.
    os::populate(Extent::at(address_of(array), capacity * sizeof(Entry)));
    for (const Entry& entry : old)
      if (entry.is_set()) claim({array, capacity}, entry.key).copy_from(entry);
    used_ = count;
    entries_ = array;
    offset_mask_ = (capacity - 1) * sizeof(Entry);
    os::discard(Extent::at(address_of(old.data()), old.size_bytes()));
    return true;
  }

  // Read-only: nothing is added to an array of one.
  static constexpr Entry kGap{};

  std::atomic<size_t> offset_mask_ = 0;
  std::atomic<Entry*> entries_ = const_cast<Entry*>(&kGap);
  size_t used_ = 0;
};

}  // namespace cling
