#include "heap/budget.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "heap/retention.h"
#include "os/processor.h"

namespace cling::heap {
namespace {

struct Terms {
  // What every thread has without drawing.
  size_t floor;
  // The reserve is this, and one part in `divisor` of the heap.
  size_t reserve;
  size_t divisor;
};
constexpr std::array<Terms, 3> kTerms{
    {{kKiB, 3 * kMiB, 32}, {2 * kKiB, 5 * kMiB, 12}, {0, 3 * kMiB, 16}}};
constexpr size_t kQuantum = 2 * kKiB;

alignas(os::kCacheLineSize) constinit std::array<std::atomic<size_t>, kTerms.size()> all_drawn{};

size_t reserve_of(const Terms& terms) {
  return terms.reserve + retention::resident_bytes() / terms.divisor;
}

}  // namespace

// Threads that race here overdraw by one request each.
bool Budget::covers(size_t total) {
  const Terms& terms = kTerms[kind_];
  const size_t allowed = terms.floor + earned_ + drawn_;
  if (total <= allowed) return true;
  const size_t wanted = align_up(total - allowed, kQuantum);
  if (all_drawn[kind_] + wanted > reserve_of(terms)) return false;
  all_drawn[kind_] += wanted;
  drawn_ = drawn_ + wanted;
  return true;
}

bool Budget::is_ample() const { return all_drawn[kind_] < reserve_of(kTerms[kind_]) / 2; }

void Budget::settle(size_t total) {
  const size_t needed = align_up(total - std::min(total, kTerms[kind_].floor), kQuantum);
  if (drawn_ <= needed) return;
  all_drawn[kind_] -= drawn_ - needed;
  drawn_ = needed;
}

void Budget::earn(size_t bytes) {
  const uint32_t period = retention::period();
  earned_ >>= std::min<uint32_t>(period - std::exchange(period_, period), 63);
  earned_ += bytes;
}

}  // namespace cling::heap
