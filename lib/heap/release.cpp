// The frees that the fast path passes on.

#include "heap/heap.h"
#include "heap/huge_pages.h"
#include "heap/reclaim.h"

namespace cling::heap {
namespace {

// So many of the holder's frees outweigh one by another thread. A bucket that went back and forth
// would be lent whenever its holder sleeps, and its descriptor would move from core to core.
constexpr uint8_t kOwnFreesPerLook = 32;
constinit thread_local uint8_t own_frees = 0;

[[gnu::noinline]] void refile(Bucket& bucket) {
  ThreadHeap::refile_anywhere(bucket);
  reclaim::tick();
}

[[gnu::always_inline]] inline void release_slot(Bucket& bucket, size_t index) {
  if (bucket.free_remotely(index)) [[unlikely]]
    refile(bucket);
}

[[gnu::noinline]] void release_range(Bucket& range) {
  sample_range(range);
  release_slot(range, 0);
}

[[gnu::noinline]] void look_and_release(Bucket& bucket, size_t index) {
  own_frees = 0;
  const bool is_private = bucket.note_own_frees();
  release_slot(bucket, index);
  if (is_private) this_thread.own->reopen_fast_path(bucket);
}

void release_otherwise(void* object, Bucket* bucket) {
  if (bucket == nullptr) report_bad_pointer(object, Operation::kFree);
  release_remotely(object, *bucket);
}

}  // namespace

void release(void* object) { release_fast(this_thread.own, object, release_otherwise); }

void release_remotely(void* object, Bucket& bucket) {
  // The descriptor may be on its way from another core. Most remote words are in the next line.
  if (bucket.slot_count > kSlotsPerWord)
    os::prefetch_for_write(pointer_to(address_of(&bucket) + 2 * os::kCacheLineSize));
  const size_t index = bucket.index_of_start(address_of(object));
  if (index >= bucket.slot_count) [[unlikely]]
    report_bad_pointer(object, Operation::kFree);
  if (bucket.is_range()) [[unlikely]]
    return release_range(bucket);

  // Relaxed: it only feeds a hint. A branch on it would often be mispredicted.
  const ThreadHeap* holder = bucket.holder.load(std::memory_order_relaxed);
  const bool is_own = holder == this_thread.own;
  own_frees += is_own ? 1 : 0;
  if (own_frees == kOwnFreesPerLook) [[unlikely]]
    return look_and_release(bucket, index);
  bucket.note_foreign_free(!is_own & (holder != nullptr));
  release_slot(bucket, index);
}

[[gnu::noinline]] void release_and_refile(void* /*object*/, size_t index, Bucket& bucket) {
  if (bucket.is_range()) sample_range(bucket);
  this_thread.own->free_and_refile(bucket, index);
  reclaim::tick();
}

}  // namespace cling::heap
