#include "heap/commons.h"

#include <array>

#include "heap/central.h"
#include "heap/shared_pool.h"
#include "heap/thread_heap.h"
#include "os/processor.h"
#include "support/hash.h"
#include "support/meta_heap.h"
#include "support/moved.h"
#include "support/published_table.h"

namespace cling::heap::commons {
namespace {

struct alignas(os::kCacheLineSize) Stripe {
  os::Lock lock;
  Spares spares{true};
};

struct Entry {
  std::atomic<uint64_t> key;
  std::atomic<SharedPool*> pool;

  bool is_set() const { return pool != nullptr; }
  void copy_from(const Entry& other) { pool = other.pool.load(); }
};

CLING_MOVED constinit Moved<std::array<Stripe, 64>> stripes;
// Its writers hold the central lock.
CLING_MOVED constinit Moved<PublishedTable<Entry>> pools;
// Where the last search for pages ended.
constinit Relaxed<size_t> hand = 0;

// The pools that may serve one request share a stripe.
Stripe& stripe_of(BinKey key) {
  const SizeClass size_class = key.size_class();
  const uint32_t group = size_class.is_range() ? UINT8_MAX : size_class.coarse().index();
  return stripes[hash_step(0, key.site().id() << 8 | group) % stripes->size()];
}

// It may miss a pool while the table grows, which costs at most a bucket.
SharedPool* find_pool(BinKey key) {
  const Entry* entry = pools->find(key.bits());
  return entry == nullptr ? nullptr : entry->pool.load();
}

// Null only for a new pool, if the meta-heap is exhausted.
SharedPool* pool_of(BinKey key) {
  if (SharedPool* pool = find_pool(key)) [[likely]]
    return pool;
  const os::Hold hold(central::lock());
  Entry* entry = pools->find_or_add(key.bits());
  if (entry == nullptr) return nullptr;
  if (!entry->is_set()) entry->pool = meta_heap::create<SharedPool>(key, stripe_of(key).spares);
  return entry->pool;
}

Loan lend_from(SharedPool& pool, Bucket* bucket, ThreadHeap& borrower, const os::Hold& hold) {
  if (bucket == nullptr) return {.has_waited = hold.has_waited()};
  pool.withdraw(*bucket);
  bucket->lender = nullptr;
  bucket->holder = &borrower;
  return {bucket, false, hold.has_waited()};
}

}  // namespace

SharedSlot take_slot(BinKey key, size_t slot_size, unsigned skips) {
  const os::Hold hold(stripe_of(key).lock);
  const auto take = [&](SharedPool* pool, size_t size, bool may_grow) -> SharedSlot {
    if (pool == nullptr) return {};
    return {pool->take_slot(size, may_grow, skips), hold.has_waited()};
  };
  const BinKey coarse(key.site(), key.size_class().coarse());
  const size_t coarse_size = coarse.size_class().size();
  if (coarse != key && !has_pool(key)) {
    SharedPool* pool = pool_of(coarse);
    const bool may_grow =
        pool != nullptr && pool->buckets_made() < central::layout().coarse_buckets;
    if (const SharedSlot slot = take(pool, coarse_size, may_grow); slot.object) return slot;
  }
  const SharedSlot slot = take(pool_of(key), slot_size, true);
  return slot.object != nullptr ? slot : take(find_pool(coarse), coarse_size, false);
}

Attachments* attachments_of(BinKey key) {
  SharedPool* pool = pool_of(key);
  return pool == nullptr ? nullptr : &pool->attachments;
}

Loan lend(BinKey key, bool wants_starter, ThreadHeap& borrower) {
  SharedPool* pool = find_pool(key);
  if (pool == nullptr) return {};
  const os::Hold hold(stripe_of(key).lock);
  Bucket* bucket = wants_starter ? pool->best_starter() : pool->best_with_pages();
  if (bucket == nullptr && !wants_starter) {
    if (pool->refuses_to_grow(hold.has_waited())) return {nullptr, true, hold.has_waited()};
    bucket = pool->best_shelved();
  }
  return lend_from(*pool, bucket, borrower, hold);
}

// One that is a little too large but has its pages beats one that must fault them in.
Loan lend_range(BinKey key, size_t size, size_t alignment, ThreadHeap& borrower) {
  const os::Hold hold(stripe_of(key).lock);
  for (const auto find : {&SharedPool::hot_range, &SharedPool::shelved_range}) {
    SizeClass tried = key.size_class();
    for (int step = 0; step <= kLargerRangeClasses; ++step, tried = tried.next()) {
      SharedPool* pool = find_pool({key.site(), tried});
      if (Bucket* range = pool == nullptr ? nullptr : (pool->*find)(size, alignment))
        return lend_from(*pool, range, borrower, hold);
    }
  }
  return {.has_waited = hold.has_waited()};
}

bool open_pool(BinKey key) { return pool_of(key) != nullptr; }
bool has_pool(BinKey key) { return find_pool(key) != nullptr; }

void receive(Bucket& bucket, const ThreadHeap* lender) {
  const os::Hold hold(stripe_of(bucket.key).lock);
  bucket.fast_owner = nullptr;
  bucket.holder = nullptr;
  bucket.lender = lender;
  if (lender != nullptr) bucket.lender_passes = lender->passes();
  pool_of(bucket.key)->file(bucket);
}

bool try_refile(Bucket& bucket) {
  const BinKey key = bucket.key;
  const os::Hold hold(stripe_of(key).lock);
  // Under recover_addresses, the bucket may have been dissolved since the caller's free. One that
  // is shelved may be at any moment, since that does not take this lock.
  const Bucket::State state = bucket.state;
  if (state == Bucket::State::kCurrent || state == Bucket::State::kShelved || bucket.key != key)
    return true;
  if (bucket.holder != nullptr) return false;
  pool_of(key)->refile(bucket);
  return true;
}

void reclaim(Goal& goal) {
  size_t index = hand;
  for (size_t left = stripes->size(); left > 0 && !goal.is_met(); --left, ++index) {
    Stripe& stripe = stripes[index % stripes->size()];
    if (!stripe.spares.could_serve(goal)) continue;
    hand = index + 1;
    const os::Hold hold(stripe.lock);
    stripe.spares.reclaim(
        goal, [](Bucket& bucket) { pool_of(bucket.key)->withdraw(bucket); },
        [](Bucket& bucket) { pool_of(bucket.key)->file(bucket); });
  }
}

BucketList empty_shelves() {
  for (Stripe& stripe : *stripes) stripe.lock.lock();
  BucketList all;
  {
    const os::Hold hold(central::lock());
    for (const Entry& entry : pools->entries())
      if (entry.is_set()) entry.pool.load()->move_shelf_to(all);
  }
  for (Stripe& stripe : *stripes) stripe.lock.unlock();
  return all;
}

void for_each_lock(Callback<void(os::Lock&)> visit) {
  for (Stripe& stripe : *stripes) visit(stripe.lock);
}

void validate() {
  for (const Stripe& stripe : *stripes) stripe.spares.validate(nullptr);
  for (const Entry& entry : pools->entries())
    if (entry.is_set()) entry.pool.load()->validate();
}

}  // namespace cling::heap::commons
