#include "modes/hardened/gaps.h"

#include <algorithm>

#include "guard/guard_pages.h"
#include "heap/central.h"
#include "modes/hardened/thread_state.h"
#include "support/options.h"

namespace cling::hardened {
namespace {

// A gap before a larger bucket is no wider for it, since width does not stop more overflows.
constexpr size_t kMostBlocksCounted = 128;
constexpr uint32_t kFallbackBudget = 2048;
// Guards by mprotect become half as frequent after each so many. At the default share, the budget
// then lasts for about 10 GiB of heap, instead of the first 400 MiB.
constexpr uint32_t kFallbackHalfLife = 256;

constinit guard::GuardPages guard_pages(kFallbackBudget);

size_t plan_gap(size_t bucket_size) {
  ThreadState* thread = ThreadState::current();
  const uint32_t spent = guard_pages.budget_spent();
  if (thread == nullptr || spent >= kFallbackBudget ||
      thread->random.below(static_cast<uint16_t>(1U << spent / kFallbackHalfLife)) != 0)
    return 0;

  // For g guards in every 100 blocks, each of the other 100 - g earns one with chance g / (100 -
  // g). A guard that has to be wider is rarer.
  const size_t width = heap::page_block_size();
  const auto others =
      static_cast<uint16_t>((100 - options.guard_percent) * (width / heap::kBlockSize));
  size_t gap = 0;
  for (size_t left = std::min(bucket_size / heap::kBlockSize, kMostBlocksCounted); left > 0; --left)
    if (thread->random.below(others) < options.guard_percent) gap += width;
  return gap;
}

// A gap is never reopened, and one that cannot be guarded still keeps its buckets apart.
void guard_gap(Extent gap) { static_cast<void>(guard_pages.install(gap)); }

}  // namespace

void start_gaps() { heap::central::leave_gaps({plan_gap, guard_gap}); }

}  // namespace cling::hardened
