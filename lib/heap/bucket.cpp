#include "heap/bucket.h"

#include "os/pages.h"
#include "report/bad_free.h"

namespace cling::heap {
namespace {

// Modulo 2^64. Each of Newton's steps doubles the correct bits, from three.
uint64_t inverse_of_odd(uint64_t number) {
  uint64_t inverse = number;
  for (int step = 0; step < 5; ++step) inverse *= 2 - number * inverse;
  return inverse;
}

}  // namespace

size_t page_block_size() { return std::max(kBlockSize, os::page_size()); }

bool Bucket::shares_pages() const {
  return is_starter() || extent().inner(os::page_size()) != extent();
}

void Bucket::describe(BinKey bin_key, Extent extent, size_t slot_size) {
  key = bin_key;
  const size_t stride = is_range() ? 1 : slot_size;
  base = extent.begin;
  blocks = static_cast<uint32_t>(extent.size() / kBlockSize);
  size_units = static_cast<uint32_t>(slot_size);
  rotation = static_cast<uint8_t>(std::countr_zero(stride));
  inverse = inverse_of_odd(stride >> rotation);
  is_pristine = true;
  const size_t slots = is_range() ? 1 : extent.size() / slot_size;
  CLING_ASSERT(slots > 0 && slots <= kMostSlots);
  // Relaxed: the store below publishes them, and pairs with is_described().
  for (size_t word = 0; word < words_for(slots); ++word)
    own_words()[word].store(first_slots(slots - word * kSlotsPerWord), std::memory_order_relaxed);
  std::atomic_ref(slot_count).store(static_cast<uint16_t>(slots), std::memory_order_release);
}

bool Bucket::is_wholly_free() const {
  for (size_t word = 0; word < word_count(); ++word)
    if (free_slots_in_word(word) != slots_in_word(word)) return false;
  return true;
}

size_t Bucket::count_free() const {
  size_t count = 0;
  for (size_t word = 0; word < word_count(); ++word) count += count_bits(free_slots_in_word(word));
  return count;
}

size_t Bucket::count_own_free() const {
  size_t count = 0;
  for (size_t word = 0; word < word_count(); ++word) count += count_bits(own_words()[word]);
  return count;
}

bool Bucket::has_remote_bits() const {
  return std::any_of(remote_words(), remote_words() + word_count(),
                     [](const BitmapWord& word) { return word != 0; });
}

bool Bucket::are_free(size_t first, size_t end) const {
  for (; first < end; first = align_up(first + 1, kSlotsPerWord)) {
    const uint64_t live = ~free_slots_in_word(first / kSlotsPerWord) >> first % kSlotsPerWord;
    if (live != 0) return first + std::countr_zero(live) >= end;
  }
  return true;
}

void Bucket::for_each_free_run(Callback<void(Extent)> visit) const {
  const size_t page_size = os::page_size();
  const Extent pages = extent().inner(page_size);
  Extent run;
  for (uintptr_t page = pages.begin; page < pages.end; page += page_size) {
    const size_t end = (page + page_size - 1 - base) / slot_size() + 1;
    if (!are_free((page - base) / slot_size(), std::min<size_t>(end, slot_count))) continue;
    if (page != run.end) {
      if (!run.empty()) visit(run);
      run.begin = page;
    }
    run.end = page + page_size;
  }
  if (!run.empty()) visit(run);
}

// The order here and in free_remotely() is sequentially consistent: either this sees a remote bit,
// or the thread that set it sees fast_owner and clears it.
void Bucket::merge(const ThreadHeap* owner) {
  lender = is_shared() ? nullptr : owner;
  if (fast_owner != lender) {
    fast_owner = lender;
    if (is_watched) fast_owner = nullptr;
  }
  for (size_t word = 0; word < word_count(); ++word) {
    const uint64_t remote = remote_words()[word];
    if (remote == 0) continue;
    const uint64_t own = own_words()[word];
    if ((own & remote) != 0) report_freed_twice(word, own & remote);
    // Release is enough: a reader that sees the remote bit cleared has synchronised with this.
    own_words()[word].store(own | remote, std::memory_order_release);
    remote_words()[word] &= ~remote;
  }
}

// A slot with a remote bit comes first: it was freed lately, so it has its page.
void* Bucket::take_one_slot(bool may_write_own_bits, unsigned skips) {
  for (size_t word = 0; word < word_count(); ++word) {
    const uint64_t remote = remote_words()[word];
    const uint64_t own = own_words()[word];
    if (remote == 0 && (own == 0 || !may_write_own_bits)) continue;
    uint64_t slots = remote != 0 ? remote : own;
    for (; skips > 0 && !std::has_single_bit(slots); --skips) slots &= slots - 1;
    const size_t index = word * kSlotsPerWord + std::countr_zero(slots);
    if (remote == 0) {
      // Relaxed: handing the object to another thread orders this before its free.
      own_words()[word].store(own & ~bit_of(index), std::memory_order_relaxed);
    } else {
      if ((own & bit_of(index)) != 0) report_freed_twice(word, bit_of(index));
      remote_words()[word] &= ~bit_of(index);
    }
    return pointer_to(address_of_slot(index));
  }
  return nullptr;
}

void Bucket::report_freed_twice(size_t word, uint64_t slots) const {
  report::double_free(Operation::kFree, object(word * kSlotsPerWord + std::countr_zero(slots)));
}

void Bucket::watch() {
  is_watched = true;
  fast_owner = nullptr;
}

}  // namespace cling::heap
