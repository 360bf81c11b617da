#include "modes/hardened/rooms.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "guard/guard_pages.h"
#include "heap/block_map.h"
#include "heap/central.h"
#include "modes/hardened/slot_records.h"
#include "modes/hardened/thread_state.h"
#include "os/pages.h"
#include "support/health.h"
#include "support/moved.h"
#include "support/options.h"

namespace cling::hardened {
namespace {

using heap::kBlockSize;
using heap::central::Plot;

// The blocks for empty objects come in stretches of this size and alignment.
constexpr size_t kClosedStretch = 256 * kKiB;

constexpr uint32_t kFallbackBudget = 2048;
// Without guard regions, guards become half as frequent after each so many. At the default share,
// the budget then lasts for about 8 GiB of heap, instead of the first 250 MiB.
constexpr uint32_t kFallbackHalfLife = 256;

constinit guard::GuardPages guard_pages(kFallbackBudget);
constinit guard::GuardPages closed_pages(256);

// Threads take and leave these by exchange. One that is displaced costs only addresses.
struct Unused {
  // Where the unused end of a room starts, by its blocks.
  std::array<std::atomic<uintptr_t>, kLargestRoom / kBlockSize + 1> rests{};
  std::atomic<uintptr_t> closed = 0;
};
CLING_MOVED constinit Moved<Unused> unused;

// A thread without a state is short of memory, and takes the first choice.
size_t random_below(size_t bound) {
  auto* thread = heap::this_thread.own->attachments.find<ThreadState>();
  return thread == nullptr ? 0 : thread->random.below(static_cast<uint16_t>(bound));
}

void guard_gap(Extent gap) {
  heap::block_map.claim(gap);
  const bool is_scarce = !guard::has_regions(os::Sharing::kPrivate) || heap::are_new_pages_locked();
  if (!is_scarce ||
      random_below(size_t{1} << guard_pages.budget_spent() / kFallbackHalfLife) == 0) {
    static_cast<void>(guard_pages.install(gap));
  } else {
    ++health.guards_missed;
    os::discard(gap);
  }
}

// For g guards in every 100 blocks, each of the other 100 - g earns g / (100 - g) of one. A wider
// gap after a larger range would stop no more overflows.
Extent take_with_gap(size_t size, size_t alignment, size_t lead = 0) {
  const size_t grain = heap::page_block_size();
  const size_t others = 100 - options.guard_percent;
  const size_t earned = std::min(size, kLargestRoom) / grain * options.guard_percent;
  const size_t gap = std::max<size_t>((earned + random_below(others)) / others, 1) * grain;
  const Extent all = heap::central::take_addresses(lead + size + gap, std::max(alignment, grain));
  if (all.empty()) return {};
  const Extent blocks = Extent::at(all.begin + lead, size);
  if (lead != 0) guard_gap({all.begin, blocks.begin});
  guard_gap({blocks.end, all.end});
  return blocks;
}

// A range that is too large for candidates starts at a random distance from what came before.
size_t lead_for(const Plot& plot) {
  if (plot.size <= kMiB || plot.alignment > heap::page_block_size()) return 0;
  return plot.size >= heap::kSmallestMovable ? random_below(4) * os::kHugePageSize
                                             : random_below(16) * heap::page_block_size();
}

Extent take_room(size_t least) {
  const size_t grain = heap::page_block_size();
  const size_t most = std::min<size_t>(99 / options.guard_percent, kLargestRoom / grain);
  const size_t grains = std::max<size_t>(most - random_below(2), 1);
  return take_with_gap(std::max(grains * grain, align_up(least, grain)), grain);
}

Extent take_from_a_room(size_t size) {
  auto& rests = unused->rests;
  Extent room;
  for (size_t blocks = size / kBlockSize; blocks < rests.size() && room.empty(); ++blocks) {
    const uintptr_t begin = rests[blocks] == 0 ? 0 : rests[blocks].exchange(0);
    if (begin != 0) room = Extent::at(begin, blocks * kBlockSize);
  }
  if (room.empty() && (room = take_room(size)).empty()) return {};
  if (room.size() > size) rests[(room.size() - size) / kBlockSize] = room.begin + size;
  return Extent::at(room.begin, size);
}

Extent take_closed_block() {
  uintptr_t block = unused->closed.exchange(0);
  if (block == 0) {
    const Extent stretch = heap::central::take_addresses(kClosedStretch, kClosedStretch);
    if (stretch.empty()) return {};
    heap::block_map.claim(stretch);
    static_cast<void>(closed_pages.install(stretch));
    block = stretch.begin;
  }
  unused->closed = (block + kBlockSize) % kClosedStretch == 0 ? 0 : block + kBlockSize;
  return Extent::at(block, kBlockSize);
}

Extent place(const Plot& plot) {
  // No bucket of the smallest slots has more than one block.
  if (plot.key.size_class() == kEmptyClass) return take_closed_block();
  if (options.guard_percent == 0) return heap::central::place_plainly(plot);
  if (plot.key.size_class().is_range())
    return take_with_gap(plot.size, plot.alignment, lead_for(plot));
  const Extent blocks = take_from_a_room(plot.size);
  // A guard would split any huge page.
  if (plot.density == heap::Density::kDense)
    os::populate(blocks.within(Extent::at(blocks.begin, plot.used)));
  return blocks;
}

}  // namespace

void start_rooms() {
  heap::central::set_layout(
      {.place = place,
       .closed_class = kEmptyClass,
       .largest_bucket = options.guard_percent == 0
                             ? heap::kLargestObject
                             : align_down(kLargestRoom, heap::page_block_size()),
       // Delayed objects would otherwise give every class of a site its own bucket.
       .coarse_buckets = 4});
}

}  // namespace cling::hardened
