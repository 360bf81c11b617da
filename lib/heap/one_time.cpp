#include "heap/one_time.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "heap/central.h"
#include "heap/huge_pages.h"
#include "heap/retention.h"
#include "os/pages.h"
#include "os/processor.h"
#include "support/growing_array.h"
#include "support/relaxed.h"

namespace cling::heap::one_time {
namespace {

using enum Record::State;

// Chunks start small, so that a small process locks few addresses after mlockall.
constexpr size_t kFirstChunk = 128 * kKiB;
constexpr size_t kSmallChunks = 2;
constexpr size_t kChunks = kSmallChunks + 8;
constexpr size_t kMostObjects = 32768;
constexpr size_t kLargestSize = kFirstChunk;

struct Chunk {
  Extent extent;
  // The records of a chunk lie together, in the order of their addresses.
  size_t first_record;
};

// The central lock guards all changes. A count is raised after what it counts is written.
constinit std::array<Chunk, kChunks> chunks{};
constinit std::atomic<size_t> chunk_count = 0;
constinit GrowingArray<Record, kMostObjects, 32> records;
constinit std::atomic<size_t> record_count = 0;
constinit Extent unused;
constinit uintptr_t last_thread = 0;
constinit Relaxed<bool> is_used_up = false;

// The unused addresses may have pages.
constinit Relaxed<bool> has_fetched_ahead = false;

constinit std::atomic<size_t> freed_since_sweep = 0;

// No lock: a freed object stays freed, so threads that sweep at once only repeat each other.
bool return_freed_pages(size_t least_freed) {
  if (freed_since_sweep < least_freed) return false;
  freed_since_sweep = 0;
  bool has_returned = false;
  Extent run;
  bool is_news = false;
  const auto end_run = [&] {
    const Extent pages = std::exchange(run, {}).inner(os::page_size());
    if (std::exchange(is_news, false) && !pages.empty()) has_returned |= return_pages(pages);
  };
  for (size_t index = 0, count = record_count; index < count; ++index) {
    Record& record = records[index];
    const Record::State state = record.state;
    // Less than a cache line between two objects is padding. More may be the end of a chunk.
    if (state == kLive || record.address - run.end >= os::kCacheLineSize) end_run();
    if (state == kLive) continue;
    run = {run.empty() ? record.address : run.begin, record.extent().end};
    if (state == kSwept) continue;
    is_news = true;
    record.state = kSwept;
  }
  end_run();
  return has_returned;
}

bool add_chunk() {
  if (chunk_count == kChunks) return false;
  const bool is_small = chunk_count < kSmallChunks;
  // A run that gets this far before its pools hold much is likely to fill one huge page, and end.
  const bool is_huge = chunk_count == kSmallChunks && retention::is_heap_tiny();
  const Extent extent =
      central::take_addresses(is_small ? kFirstChunk << chunk_count : os::kHugePageSize,
                              is_huge ? os::kHugePageSize : kBlockSize);
  if (extent.empty()) return false;
  if (is_huge) expect_filling(extent);
  if (!is_small) return_freed_pages(kFirstChunk);
  has_fetched_ahead = is_huge;
  chunks[chunk_count] = {extent, record_count};
  ++chunk_count;
  unused = extent;
  return true;
}

}  // namespace

bool is_plentiful() { return chunk_count <= kSmallChunks + 1; }

bool could_serve(size_t size, size_t alignment) {
  return !is_used_up && size <= kLargestSize && alignment <= os::kSmallestPageSize;
}

void* allocate(size_t size, size_t alignment, Origin origin) {
  size = align_up(std::max<size_t>(size, 1), kMinimumAlignment);
  const os::Hold hold(central::lock());
  // The objects of two threads share no cache line.
  if (last_thread != os::thread_identity()) alignment = std::max(alignment, os::kCacheLineSize);
  last_thread = os::thread_identity();
  Record* record = record_count < kMostObjects ? records.make(record_count) : nullptr;
  if (record == nullptr ||
      (align_up(unused.begin, alignment) + size > unused.end && !add_chunk())) {
    is_used_up = true;
    return nullptr;
  }
  record->address = align_up(unused.begin, alignment);
  record->origin = origin;
  record->units = static_cast<uint16_t>(size / kMinimumAlignment);
  unused.begin = record->address + size;
  ++record_count;
  return pointer_to(record->address);
}

Record* find(uintptr_t address) {
  // In this order, so that every record that is counted has its chunk.
  size_t end = record_count;
  for (size_t index = chunk_count; index-- > 0;) {
    const auto [extent, first] = chunks[index];
    if (first < end && extent.contains(address)) {
      const auto indices = std::views::iota(first, end);
      const auto found = std::ranges::partition_point(
          indices, [address](size_t at) { return records[at].extent().end <= address; });
      return found != indices.end() && records[*found].address <= address ? &records[*found]
                                                                          : nullptr;
    }
    end = std::min(end, first);
  }
  return nullptr;
}

bool release(Record& record) {
  if (Record::State live = kLive; !record.state.compare_exchange_strong(live, kFreed)) return false;
  freed_since_sweep += record.size();
  return true;
}

bool sweep(size_t least_freed) {
  bool has_returned = return_freed_pages(least_freed);
  if (has_fetched_ahead) {
    const os::Hold hold(central::lock());
    has_fetched_ahead = false;
    return_pages(unused);
    has_returned = true;
  }
  return has_returned;
}

void add_to(Census& census) {
  for (size_t index = 0, count = record_count; index < count; ++index) {
    const Record& record = records[index];
    const Record::State state = record.state;
    census.address_bytes += record.size();
    census.live_objects += state == kLive ? 1 : 0;
    census.live_bytes += state == kLive ? record.size() : 0;
    census.free_bytes += state == kFreed ? record.size() : 0;
  }
}

}  // namespace cling::heap::one_time
