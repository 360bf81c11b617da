// The descriptor of a run of equal slots that belongs to one site for good.
#pragma once

#include <atomic>
#include <bit>
#include <cstdint>

#include "heap/size_class.h"
#include "report/report.h"
#include "support/attachments.h"
#include "support/callback.h"
#include "support/list.h"
#include "support/relaxed.h"

namespace cling::heap {

class ThreadHeap;

using BitmapWord = std::atomic<uint64_t>;
inline constexpr size_t kSlotsPerWord = 64;
inline constexpr size_t kMostSlots = 1024;
// A block, or a page where that is larger. Ranges and guards are made of these.
size_t page_block_size();
// The unit in which a range's size is kept.
inline constexpr size_t kRangeGrain = 4 * kKiB;

// std::popcount is a library call unless the compiler may assume the instruction.
constexpr size_t count_bits(uint64_t bits) {
  bits -= (bits >> 1) & 0x5555555555555555U;
  bits = (bits & 0x3333333333333333U) + ((bits >> 2) & 0x3333333333333333U);
  return (((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0fU) * 0x0101010101010101U) >> 56;
}

// A bucket is whole blocks, or a starter run within a shared block. A range is a bucket with one
// slot. Two bitmaps follow the descriptor in the meta-heap, and a slot is free if either has its
// bit: the holder's own, which nobody else writes while any slot is live, and the remote one.
//
// Its holder is a thread's heap or the commons. "The lock" below is the holder's. While other
// threads free into it the bucket is "shared", and its holder frees as they do.
struct Bucket {
  enum class State : uint8_t {
    kCurrent,  // Slots are being handed out from it.
    kDrained,  // The same, in the commons, and it was wholly free before its latest slot went.
    kFull,     // On no list, until enough slots are free.
    kPartial,  // It has free slots.
    kSwept,    // The same, and its free pages have gone back.
    kWaiting,  // The same, but only a former holder could hand out those slots.
    kHot,      // Wholly free, with its pages.
    kShelved,  // Wholly free, with no pages.
  };

  static constexpr uint16_t kLongestCountdown = UINT16_MAX;

  static constexpr size_t words_for(size_t slots) {
    return (slots + kSlotsPerWord - 1) / kSlotsPerWord;
  }
  // The bytes that a descriptor and its bitmaps take.
  static constexpr size_t footprint(size_t slots) {
    return sizeof(Bucket) + 2 * sizeof(BitmapWord) * words_for(slots);
  }

  // Makes a zeroed descriptor describe free slots. `slot_size` is 0 for a range. It stays kCurrent,
  // so that a late free into a dissolved bucket with this descriptor does not refile it.
  void describe(BinKey bin_key, Extent extent, size_t slot_size);

  // False for a starter run that is not carved yet, whose descriptor is in the block map already.
  // A thread that holds no object of the bucket asks this first. Pairs with the end of describe().
  bool is_described() { return std::atomic_ref(slot_count).load(std::memory_order_acquire) != 0; }

  Site site() const { return key.site(); }
  bool is_range() const { return key.size_class().is_range(); }
  bool is_starter() const { return blocks == 0; }
  // Starter runs do, and so do most other buckets of slots where a page is larger than a block.
  bool shares_pages() const;
  // For a range, as much as its latest object may use.
  size_t slot_size() const { return size_units * (is_range() ? kRangeGrain : 1); }
  void set_range_size(size_t size) {
    size_units = static_cast<uint32_t>(align_up(size, kRangeGrain) / kRangeGrain);
  }
  // All of its blocks, or the slots of a starter run.
  Extent extent() const {
    return Extent::at(base, is_starter() ? slot_count * slot_size() : blocks * kBlockSize);
  }
  size_t resident_bytes() const { return resident_grains * kRangeGrain; }
  bool lacks_pages() const { return resident_bytes() < blocks * kBlockSize; }
  uintptr_t address_of_slot(size_t index) const { return base + index * size_units; }
  report::Object object(size_t index) const {
    return {address_of_slot(index), slot_size(), site(), true};
  }

  // Below slot_count only if a slot starts at `address`. An exact multiple of the slot size leaves
  // the quotient, and anything else leaves a huge number.
  size_t index_of_start(uintptr_t address) const {
    return std::rotr((address - base) * inverse, rotation);
  }

  size_t word_count() const { return words_for(slot_count); }
  BitmapWord* own_words() { return reinterpret_cast<BitmapWord*>(this + 1); }
  const BitmapWord* own_words() const { return reinterpret_cast<const BitmapWord*>(this + 1); }
  BitmapWord* remote_words() { return own_words() + word_count(); }
  const BitmapWord* remote_words() const { return own_words() + word_count(); }
  static uint64_t bit_of(size_t index) { return uint64_t{1} << (index % kSlotsPerWord); }
  // The bits of this word that stand for slots.
  uint64_t slots_in_word(size_t word) const {
    return first_slots(slot_count - word * kSlotsPerWord);
  }

  // Any thread may ask these. The remote word comes first, because merge() clears it last.
  uint64_t free_slots_in_word(size_t word) const {
    const uint64_t remote = remote_words()[word];
    return remote | own_words()[word];
  }
  bool is_free(size_t index) const {
    return (free_slots_in_word(index / kSlotsPerWord) & bit_of(index)) != 0;
  }
  bool is_wholly_free() const;
  size_t count_free() const;
  // Leaves out the remote bits.
  size_t count_own_free() const;
  bool has_remote_bits() const;
  // Visits each longest run of pages in which no slot is live.
  void for_each_free_run(Callback<void(Extent)> visit) const;

  // A full bucket comes back into use once this many of `slots` are free. That costs more if other
  // threads have a part in it.
  size_t worth_reusing(size_t slots) const {
    return std::max<size_t>(1, is_shared() ? slots / 4 : slots / 16);
  }

  bool is_shared() const { return sharing != 0; }
  // Counts a free if it is by a thread other than the holder. It has no branch on that, and stops
  // writing once the count is at its limit.
  void note_foreign_free(bool is_foreign) {
    if (const uint8_t count = sharing; count < kMostSharing * is_foreign) [[unlikely]]
      sharing = static_cast<uint8_t>(count + 1);
  }
  // For one in many of the holder's frees. True if the bucket is no longer shared.
  bool note_own_frees() {
    const uint8_t count = sharing;
    if (count > 0) sharing = static_cast<uint8_t>(count - 1);
    return count <= 1;
  }

  // Moves the remote bits to the owner's bitmap, and lets `owner` free on the fast path unless the
  // bucket is shared. Under the lock, while the owner is not in a fast path.
  void merge(const ThreadHeap* owner);

  // Hands out one slot without a merge, or gives null. It passes over `skips` free ones, as far as
  // their word has others. Under the lock.
  void* take_one_slot(bool may_write_own_bits, unsigned skips = 0);

  // Frees a slot from any thread, or reports a double free. True if the bucket should be refiled.
  [[nodiscard, gnu::always_inline]] bool free_remotely(size_t index) {
    return free_remotely(index / kSlotsPerWord, bit_of(index));
  }
  // The same for several slots of one word.
  [[nodiscard]] bool free_remotely(size_t word, uint64_t slots);

  // From now on every free takes the slow path.
  void watch();

  // Under the lock, down to the stamp. The heap that may be in a fast free: its holder, or a former
  // one until its count of passes has moved on.
  const ThreadHeap* lender;
  uint8_t lender_passes;
  // No slot was ever handed out.
  bool is_pristine;
  // A sweep may have taken the pages of slots that are in the remote bitmap.
  bool were_remote_slots_swept;
  // Off its shelf for recover_addresses, whose scan has found no pointer to it so far.
  bool is_condemned;
  // When it joined its holder's queue. See retention.h.
  uint32_t stamp;
  // Under the lock: its place in a list of its bin or pool, and in a queue of its holder.
  Links<Bucket> links;
  Links<Bucket> age;
  Attachments attachments;
  // Fixed, like key, base, inverse, slot_count and rotation.
  uint32_t blocks;
  // How much may have pages. Zero for a starter run, which shares its page.
  Relaxed<uint32_t> resident_grains;

  // All that a free needs starts here, and shares a cache line with the first bitmap words.

  // Null for the commons. It changes only under the locks of both the old and the new holder.
  std::atomic<ThreadHeap*> holder;
  BinKey key;
  // Bytes, or grains for a range, where the thread that holds the object writes it.
  Relaxed<uint32_t> size_units;
  // The owner while no remote bit is set and the bucket is not shared, so that it need not test
  // those bits. Anyone may clear it.
  std::atomic<const ThreadHeap*> fast_owner;
  uintptr_t base;
  uint64_t inverse;
  // The owner's frees until it looks at the bucket's state again. A hint, never trusted as a count.
  uint16_t countdown;
  uint16_t slot_count;
  uint8_t rotation;
  std::atomic<State> state;
  std::atomic<bool> is_watched;
  // Other threads' frees that the holder's have not outweighed. A hint, which any thread may write.
  Relaxed<uint8_t> sharing;

 private:
  static constexpr uint8_t kMostSharing = UINT8_MAX;

  static uint64_t first_slots(size_t count) {
    return count >= kSlotsPerWord ? ~uint64_t{0} : bit_of(count) - 1;
  }
  bool are_free(size_t first, size_t end) const;
  [[noreturn, gnu::cold]] void report_freed_twice(size_t word, uint64_t slots) const;
};

// Every order here is sequentially consistent. Whoever merges the bucket or counts its free slots
// first stores to fast_owner or the state, so either it sees these bits or this sees that store.
[[gnu::always_inline]] inline bool Bucket::free_remotely(size_t word, uint64_t slots) {
  BitmapWord& remote_word = remote_words()[word];
  uint64_t remote = remote_word;
  do {
    if (const uint64_t twice = (remote | own_words()[word]) & slots; twice != 0) [[unlikely]]
      report_freed_twice(word, twice);
  } while (!remote_word.compare_exchange_weak(remote, remote | slots));
  if (fast_owner != nullptr) [[unlikely]]
    fast_owner = nullptr;

  const State now = state;
  const uint64_t free = free_slots_in_word(word);
  if (now == State::kFull)
    return free == slots_in_word(word) ||
           count_bits(free) >= worth_reusing(std::min<size_t>(slot_count, kSlotsPerWord));
  if (now == State::kPartial)
    return free == slots_in_word(word) && !is_starter() && is_wholly_free();
  return now == State::kSwept || now == State::kWaiting;
}

using BucketList = List<Bucket, &Bucket::links>;
using BucketQueue = List<Bucket, &Bucket::age>;

}  // namespace cling::heap
