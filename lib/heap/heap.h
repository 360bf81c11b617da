// The pool heap as a whole: allocation by site, and checked frees.
#pragma once

#include <cstddef>
#include <optional>

#include "heap/block_map.h"
#include "heap/growth.h"
#include "heap/threads.h"
#include "os/processor.h"
#include "report/bad_free.h"

namespace cling::heap {

struct Request {
  Site site;
  // Whether this is the site's first size, plus any padding that is the same every time.
  bool is_first_size = false;
  bool is_zeroed = false;
  size_t size = 0;
  // A power of two.
  size_t alignment = kMinimumAlignment;
};

// Null if memory is exhausted or the size is impossible. Leaves errno alone.
void* allocate(const Request& request);
// The same, with addresses for a range to grow in place to `capacity` bytes, if they can be had.
// The caller is about to write its first `copied` bytes.
void* allocate_with_capacity(const Request& request, size_t capacity, size_t copied = 0);

// Whether freed memory might serve a request that the kernel has refused. If not, a trim or a scan
// would be in vain.
bool could_reuse_serve(size_t size, size_t alignment);

// The bin that allocate() takes a slot from, for a request that needs no range.
struct Shape {
  BinKey key;
  size_t slot_size;
};
Shape shape_of(const Request& request);

// Lets a live range use `size` bytes, which it has room for.
void resize_range(Bucket& range, size_t size);

// Reports anything but a live object.
void release(void* object);
// The same without the fast path, for the bucket that the block map gives. Any thread may call it.
void release_remotely(void* object, Bucket& bucket);

// Keeps the object's site. Null, with the object intact, if memory is exhausted.
void* reallocate(void* object, size_t size);
// The same, except that an object that was copied stays live, for the caller to release.
void* resize_or_copy(void* object, size_t size);

struct Slot {
  Bucket* bucket;
  size_t index;

  report::Object object() const { return bucket->object(index); }
  bool is_free() const { return bucket->is_free(index); }
};

// The slot, live or free, that holds `address`; for a range, anywhere in its blocks. No lock.
std::optional<Slot> find_slot(uintptr_t address);
std::optional<report::Object> find_object(uintptr_t address);

// Reports why `object` is not a live object.
[[noreturn, gnu::cold]] void report_bad_pointer(const void* object, Operation operation);

// The slot of a live object. Reports anything else.
inline Slot live_slot_in(Bucket& bucket, const void* object, Operation operation) {
  const size_t index = bucket.index_of_start(address_of(object));
  if (index >= bucket.slot_count || bucket.is_free(index)) report_bad_pointer(object, operation);
  return {&bucket, index};
}
inline Slot live_slot(const void* object, Operation operation) {
  Bucket* bucket = block_map.find(address_of(object));
  if (bucket == nullptr) report_bad_pointer(object, operation);
  return live_slot_in(*bucket, object, operation);
}

// The rest of release_fast(), when the bucket is due to be refiled. The object comes first so that
// the fast path can leave it in its register.
void release_and_refile(void* object, size_t index, Bucket& bucket);

// The common free: of a live object, by the heap that owns it. Anything else goes to `otherwise`,
// with its bucket if it has one.
template <class Otherwise>
[[gnu::always_inline]] inline void release_fast(ThreadHeap* const& heap, void* object,
                                                Otherwise otherwise) {
  Bucket* bucket = block_map.find_unordered(address_of(object));
  if (bucket == nullptr) [[unlikely]]
    return otherwise(object, nullptr);
  if (!BlockMap::is_owned(*bucket, heap)) [[unlikely]]
    return otherwise(object, bucket);
  const size_t index = bucket->index_of_start(address_of(object));
  if (index >= bucket->slot_count) [[unlikely]]
    return otherwise(object, bucket);
  BitmapWord& word = bucket->own_words()[index / kSlotsPerWord];
  // Relaxed: nobody else writes the word while a slot is live.
  uint64_t bits = word.load(std::memory_order_relaxed);
  if (os::set_bit(bits, index)) [[unlikely]]
    return otherwise(object, bucket);
  if (--bucket->countdown == 0) [[unlikely]]
    return release_and_refile(object, index, *bucket);
  // This comes last, and pairs with the loads in free_slots_in_word(). Another thread may discard
  // the slot's page or hand the slot out, and the program's last accesses must be over by then.
  word.store(bits, std::memory_order_release);
}

// The last steps of release_fast(), for a slot that is known to be live and this thread's to free
// so. The orders are the same.
[[gnu::always_inline]] inline void release_own(Bucket& bucket, size_t index) {
  if (--bucket.countdown == 0) [[unlikely]]
    return release_and_refile(nullptr, index, bucket);
  BitmapWord& word = bucket.own_words()[index / kSlotsPerWord];
  word.store(word.load(std::memory_order_relaxed) | Bucket::bit_of(index),
             std::memory_order_release);
}

// For a slot that a mode has held back, and so knows to be live.
[[gnu::always_inline]] inline void release_live(Bucket& bucket, size_t index) {
  // Relaxed: as in BlockMap::find_unordered().
  if (bucket.fast_owner.load(std::memory_order_relaxed) != this_thread.own) [[unlikely]]
    return release_remotely(pointer_to(bucket.address_of_slot(index)), bucket);
  release_own(bucket, index);
}

// A live slot that this heap owns. No bucket for anything else.
[[gnu::always_inline]] inline Slot own_slot(const ThreadHeap* heap, const void* object) {
  Bucket* bucket = block_map.find_unordered(address_of(object));
  if (bucket == nullptr || !BlockMap::is_owned(*bucket, heap)) [[unlikely]]
    return {};
  const size_t index = bucket->index_of_start(address_of(object));
  if (index >= bucket->slot_count) [[unlikely]]
    return {};
  // Relaxed: as in release_fast().
  const uint64_t free = bucket->own_words()[index / kSlotsPerWord].load(std::memory_order_relaxed);
  return (free >> index % kSlotsPerWord & 1) == 0 ? Slot{bucket, index} : Slot{};
}

// The size of such a slot, or zero. Some programs, such as Redis, ask at every allocation and every
// free.
[[gnu::always_inline]] inline size_t usable_size_fast(const ThreadHeap* heap, const void* object) {
  const Slot slot = own_slot(heap, object);
  return slot.bucket != nullptr ? slot.bucket->slot_size() : 0;
}

using Reallocate = void*(void* object, size_t size);

// The rest of reallocate_fast(), for an object that has to move.
void* move_own_slot(void* object, size_t size, Bucket& bucket, size_t index, Reallocate* otherwise);

// The common realloc: of a slot that this heap owns, to a slot that one of its cursors has ready.
// Anything else goes to `otherwise`, and so do null and a size of zero.
[[gnu::always_inline]] inline void* reallocate_fast(const ThreadHeap* heap, void* object,
                                                    size_t size, Reallocate* otherwise) {
  const auto [bucket, index] = own_slot(heap, object);
  if (bucket == nullptr || size == 0 || size > kLargestSlot || bucket->is_range()) [[unlikely]]
    return otherwise(object, size);
  if (stays_in_place(size, bucket->size_units)) return object;
  return move_own_slot(object, size, *bucket, index, otherwise);
}

}  // namespace cling::heap
