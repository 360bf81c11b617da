#include "heap/bucket.h"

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

void Bucket::describe(BinKey bin_key, Extent extent, size_t slot_size) {
  key = bin_key;
  const size_t stride = is_range() ? 1 : slot_size;
  base = extent.begin;
  blocks = static_cast<uint32_t>(extent.size() / kBlockSize);
  size_units = static_cast<uint32_t>(slot_size);
  rotation = static_cast<uint8_t>(std::countr_zero(stride));
  inverse = inverse_of_odd(stride >> rotation);
  slot_count = static_cast<uint16_t>(is_range() ? 1 : extent.size() / slot_size);
  state = State::kShelved;
  is_pristine = true;
  CLING_ASSERT(slot_count > 0 && slot_count <= kMostSlots);
  for (size_t word = 0; word < word_count(); ++word) own_words()[word] = slots_in_word(word);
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

void Bucket::for_each_free_run(Callback<void(Extent)> visit) const {
  for (size_t first = 0; first < slot_count; ++first) {
    if (!is_free(first)) continue;
    size_t end = first + 1;
    while (end < slot_count && is_free(end)) ++end;
    visit(Extent::at(address_of_slot(first), (end - first) * slot_size()));
    first = end;
  }
}

// The order here and in free_remotely() is sequentially consistent: either this sees a remote bit,
// or the thread that set it sees fast_owner and clears it.
void Bucket::merge(const ThreadHeap* owner) {
  if (fast_owner != owner) {
    fast_owner = owner;
    if (is_watched) fast_owner = nullptr;
  }
  for (size_t word = 0; word < word_count(); ++word) {
    const uint64_t remote = remote_words()[word];
    if (remote == 0) continue;
    const uint64_t own = own_words()[word];
    if (const uint64_t twice = own & remote; twice != 0)
      report::double_free(Operation::kFree, object(word * kSlotsPerWord + std::countr_zero(twice)));
    // Release is enough: a reader that sees the remote bit cleared has synchronised with this.
    own_words()[word].store(own | remote, std::memory_order_release);
    remote_words()[word] &= ~remote;
  }
}

bool Bucket::free_remotely(size_t word, uint64_t slots) {
  uint64_t twice = free_slots_in_word(word) & slots;
  if (twice == 0) twice = remote_words()[word].fetch_or(slots) & slots;
  if (twice != 0)
    report::double_free(Operation::kFree, object(word * kSlotsPerWord + std::countr_zero(twice)));
  if (fast_owner != nullptr) fast_owner = nullptr;

  const State now = state;
  if (now != State::kFull && now != State::kPartial) return false;
  const uint64_t free = free_slots_in_word(word);
  if (now == State::kPartial)
    return free == slots_in_word(word) && !is_starter() && is_wholly_free();
  return free == slots_in_word(word) ||
         count_bits(free) >= worth_reusing(std::min<size_t>(slot_count, kSlotsPerWord));
}

void Bucket::watch() {
  is_watched = true;
  fast_owner = nullptr;
}

}  // namespace cling::heap
