#include "heap/borrower.h"

#include "heap/block_map.h"
#include "support/hash.h"

namespace cling::heap {
namespace {

constexpr uint32_t kRequestsPerSample = 16;
// With many pairs in equal use, a key is seldom sampled this often before it loses its place.
constexpr uint32_t kBusySightings = 3;
// So few cannot multiply the partly used buckets, and get bins on less evidence.
constexpr size_t kFewHeaps = 8;
// A thread that ends sooner would leave its objects in buckets of its own.
constexpr size_t kSamplesForTrust = 128;
// What a thread that finds the reserves empty earns by each sample, and by high contention.
constexpr size_t kEarnedBySample = 1;
constexpr size_t kEarnedByContention = 32 * kKiB;
// The first heap pays this for a bin in place of its cursor.
constexpr size_t kFlatFee = 2 * kKiB;
// Drawing and settling write to a line that all threads share.
constexpr size_t kUnsettledBytes = 256 * kKiB;
constexpr size_t kRequestsPerReviewStep = 32;

}  // namespace

bool Contention::is_high_after(bool has_waited) {
  level_ = static_cast<uint16_t>(has_waited ? level_ + 8 : level_ - (level_ > 0 ? 1 : 0));
  if (level_ < 256) return false;
  level_ = 0;
  return true;
}

bool Borrower::gets_for_nothing(BinKey key) const {
  const SizeClass size_class = key.size_class();
  return is_first_ && (size_class == SizeClass::exact() || size_class.is_range());
}

Borrower::Verdict Borrower::note_shared(BinKey key, bool has_waited, size_t heap_count) {
  ++shared_since_review_;
  const bool is_contended = contention_.is_high_after(has_waited);
  if (!is_contended && --until_sample_ > 0) return Verdict::kUnsampled;
  // The gaps vary, or a program's loop could hide a key from them.
  random_ = random_ * 1664525 + 1013904223;
  until_sample_ = 1 + (random_ >> 16) % (2 * kRequestsPerSample - 1);
  for (Budget* budget : {&tables_, &cursors_})
    budget->earn(is_contended ? kEarnedByContention : kEarnedBySample);

  Sighting& sighting = sightings_[hash_step(0, key.bits()) % sightings_.size()];
  if (sighting.key != key) sighting = {key, 0};
  const bool is_trusted = heap_count <= kFewHeaps && ++samples_ > kSamplesForTrust &&
                          tables_.is_ample() && cursors_.is_ample();
  if (++sighting.count < kBusySightings && !is_contended && !is_trusted) return Verdict::kRare;
  sighting.count = 0;
  return Verdict::kBusy;
}

size_t Borrower::fee_for(BinKey key) const {
  return is_first_ && !gets_for_nothing(key) ? kFlatFee : 0;
}

size_t Borrower::fee_for(const Bucket& bucket) const {
  return is_first_ ? 0 : bucket.extent().size() + kStarterStride;
}

bool Borrower::pay(Budget& budget, size_t& total, size_t bytes) {
  if (bytes != 0 && !budget.covers(total + bytes)) {
    was_refused_ = true;
    return false;
  }
  total += bytes;
  return true;
}

bool Borrower::pay_for_bin(BinKey key, size_t table_bytes) {
  if (is_first_) return pay(cursors_, cursor_bytes_, fee_for(key));
  const SizeClass size_class = key.size_class();
  return (size_class.is_range() || could_pay_for_cursor(size_class.size() + 2 * kStarterStride)) &&
         pay(tables_, table_bytes_, table_bytes);
}

bool Borrower::pay_for_table(size_t bytes) {
  if (is_first_ || tables_.covers(table_bytes_ + bytes)) {
    table_bytes_ += bytes;
    return true;
  }
  tables_.earn(bytes / 1024);
  return false;
}

bool Borrower::could_pay_for_cursor(size_t bytes) {
  size_t total = cursor_bytes_;
  return is_first_ || pay(cursors_, total, bytes);
}

bool Borrower::pay_for_cursor(const Bucket& bucket) {
  return pay(cursors_, cursor_bytes_, fee_for(bucket));
}

void Borrower::refund_bin(BinKey key) { cursor_bytes_ -= fee_for(key); }

void Borrower::refund_cursor(const Bucket& bucket) {
  cursor_bytes_ -= fee_for(bucket);
  cursors_.settle(cursor_bytes_ + kUnsettledBytes);
}

bool Borrower::starts_review(size_t steps) {
  if (!was_refused_ || shared_since_review_ < steps * kRequestsPerReviewStep) return false;
  was_refused_ = false;
  has_reviewed_ = true;
  shared_since_review_ = 0;
  return true;
}

}  // namespace cling::heap
