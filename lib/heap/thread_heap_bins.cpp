// Which bins a thread has. It gets one for a site and size that it asks the commons for often, and
// gives up those that it no longer uses when its budget runs short.

#include "heap/commons.h"
#include "heap/reclaim.h"
#include "heap/thread_heap.h"
#include "heap/threads.h"
#include "os/sealed.h"

namespace cling::heap {
namespace {

using BinWatcher = void (*)(Bin&);
CLING_SEALED constinit BinWatcher bin_watcher = nullptr;

}  // namespace

void ThreadHeap::set_bin_watcher(void (*watcher)(Bin&)) { bin_watcher = watcher; }

Bin* ThreadHeap::find_or_add_bin(BinKey key, size_t slot_size) {
  if (Bin& bin = bins_.find(key); &bin != &no_bin) return &bin;
  if (!borrower_.pay_for_bin(key, bins_.cost_of_adding())) return nullptr;
  const os::Hold hold(lock_);
  Bin* bin = bins_.add(key);
  if (bin != nullptr)
    bin->slot_size = static_cast<uint32_t>(slot_size);
  else
    borrower_.refund_bin(key);
  return bin;
}

Bin* ThreadHeap::bin_for(BinKey key, size_t slot_size) {
  Bin* bin = &bins_.find(key);
  if (bin == &no_bin) bin = borrower_.is_eager_for(key) ? find_or_add_bin(key, slot_size) : nullptr;
  CLING_ASSERT(bin == nullptr || bin->slot_size == slot_size);
  return bin;
}

void* ThreadHeap::take_slot(BinKey key, size_t slot_size) {
  Bin* bin = bin_for(key, slot_size);
  if (bin != nullptr && (bin->free_slots() != 0 || refill(*bin)))
    return bin->take_slot(bin->free_slots());
  return take_shared_slot(key, slot_size, 0);
}

void* ThreadHeap::take_shared_slot(BinKey key, size_t slot_size, unsigned skips) {
  const commons::SharedSlot shared = commons::take_slot(key, slot_size, skips);
  note_shared(key, slot_size, shared.has_waited);
  reclaim::heed_alarm();
  return shared.object;
}

void ThreadHeap::note_shared(BinKey key, size_t slot_size, bool has_waited) {
  using enum Borrower::Verdict;
  const Borrower::Verdict verdict = borrower_.note_shared(key, has_waited, threads::heap_count());
  if (verdict == kUnsampled) return;
  Bin* busy = verdict == kBusy ? find_or_add_bin(key, slot_size) : nullptr;
  {
    const os::Hold hold(lock_);
    pass();
    if (busy != nullptr) busy->is_denied = false;
  }
  if (borrower_.starts_review(2 * bins_.size() + routes.entries().size() / 16 + 32))
    review_bins(true);
  reclaim::tick();
}

void ThreadHeap::give_up_bins() { review_bins(false); }

// The fast path leaves no trace of a bin's use. So its cursor is parked, and if that sends nobody
// to refill() before the next review, it goes.
void ThreadHeap::review_bins(bool keeps_used) {
  const auto goes = [&](const Bin& bin) {
    return !borrower_.gets_for_nothing(bin.key) && (bin.is_parked || !keeps_used);
  };
  if (bin_watcher != nullptr)
    bins_.for_each([&](Bin& bin) { goes(bin) ? bin_watcher(bin) : void(); });
  const os::Hold hold(lock_);
  pass();
  bins_.remove_if([&](Bin& bin) {
    if (goes(bin)) return give_up_bin(bin);
    if (borrower_.gets_for_nothing(bin.key)) return false;
    bin.is_parked = true;
    bin.word = &no_slots;
    return false;
  });
  for (CachedRoute& route : routes.entries())
    if (route.bin != nullptr && route.bin->key == BinKey()) route.bin = &no_bin;
  borrower_.settle();
  spare_budget_.settle(spares_.bytes());
}

// Its full buckets follow one by one, as their slots are freed.
bool ThreadHeap::give_up_bin(Bin& bin) {
  if (!commons::open_pool(bin.key)) return false;
  if (bin.current != nullptr) hand_over(leave_current(bin));
  while (Bucket* bucket = bin.stock.best()) {
    withdraw(bin, *bucket);
    hand_over(*bucket);
  }
  borrower_.refund_bin(bin.key);
  return true;
}

}  // namespace cling::heap
