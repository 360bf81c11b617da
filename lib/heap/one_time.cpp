#include "heap/one_time.h"

#include <algorithm>
#include <array>

#include "heap/central.h"
#include "heap/huge_pages.h"
#include "heap/retention.h"
#include "os/pages.h"
#include "os/processor.h"
#include "support/layout.h"
#include "support/moved.h"
#include "support/relaxed.h"

namespace cling::heap::one_time {
namespace {

using enum Record::State;

// Chunks start small, so that a small process locks few addresses after mlockall.
constexpr size_t kFirstChunk = 128 * kKiB;
constexpr size_t kSmallChunks = 2;
constexpr size_t kChunks = kSmallChunks + 8;
constexpr size_t kLargestSize = kFirstChunk;
// A few large objects do not make a process one that has many sites to learn.
constexpr size_t kObjectsForLargeChunks = 32;
// No object starts at the end of one this large. libc points to the end of each stream's buffer,
// which would hide the next object from cling_report_leaks().
constexpr size_t kSmallestSpaced = kKiB;
static_assert(kMostObjects - 1 <= UINT16_MAX && sizeof(Record) == 24);

struct Chunk {
  Extent extent;
  // The records of a chunk lie together, in the order of their addresses.
  size_t first_record;
};

// The central lock guards all changes. A count is raised after what it counts is written.
struct Supply {
  std::array<Chunk, kChunks> chunks{};
  std::atomic<size_t> chunk_count = 0;
  Records records;
  std::atomic<size_t> record_count = 0;
  Extent unused;
};
CLING_MOVED constinit Moved<Supply> supply;
// That lock guards these too.
constinit uintptr_t last_thread = 0;
constinit Relaxed<bool> is_used_up = false;

// The unused addresses may have pages.
constinit Relaxed<bool> has_fetched_ahead = false;

constinit std::atomic<size_t> freed_since_sweep = 0;

// For statistics.
constinit Relaxed<size_t> given_bytes = 0;
constinit std::atomic<size_t> freed_count = 0;
constinit std::atomic<size_t> freed_bytes = 0;
constinit Relaxed<size_t> returned_bytes = 0;

// No lock: a freed object stays freed, so threads that sweep at once only repeat each other.
bool return_freed_pages(size_t least_freed) {
  if (freed_since_sweep < least_freed) return false;
  freed_since_sweep = 0;
  bool has_returned = false;
  Extent run;
  bool is_news = false;
  size_t page_bytes = 0;
  const auto end_run = [&] {
    const Extent pages = std::exchange(run, {}).inner(os::page_size());
    page_bytes += pages.size();
    if (std::exchange(is_news, false) && !pages.empty()) has_returned |= return_pages(pages);
  };
  for (size_t index = 0, count = supply->record_count; index < count; ++index) {
    Record& record = supply->records[index];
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
  returned_bytes = page_bytes;
  return has_returned;
}

// Locked addresses count against a small limit, and those of this supply would do so for good.
bool would_be_locked() {
  const Extent trial = os::reserve(os::page_size());
  if (trial.empty()) return true;
  const bool is_locked = os::is_locked(trial);
  os::cancel_reservation(trial);
  return is_locked;
}

bool add_chunk() {
  if (supply->chunk_count == kChunks) return false;
  const bool is_small = supply->chunk_count < kSmallChunks;
  if (!is_small && would_be_locked()) return false;
  // A run that gets this far before its pools hold much is likely to fill one huge page, and end.
  const bool is_huge = supply->chunk_count == kSmallChunks && retention::is_heap_tiny();
  const Extent extent =
      central::take_addresses(is_small ? kFirstChunk << supply->chunk_count : os::kHugePageSize,
                              is_huge ? os::kHugePageSize : kBlockSize);
  if (extent.empty()) return false;
  if (is_huge) expect_filling(extent);
  if (!is_small) return_freed_pages(kFirstChunk);
  has_fetched_ahead = is_huge;
  supply->chunks[supply->chunk_count] = {extent, supply->record_count};
  ++supply->chunk_count;
  supply->unused = extent;
  return true;
}

// `origin` is null for a new one.
void* take(size_t request, size_t alignment, const site::Snapshot* snapshot, const Origin* origin) {
  const size_t size = align_up(std::max<size_t>(request, 1), kMinimumAlignment);
  const os::Hold hold(central::lock());
  // The objects of two threads share no cache line.
  if (last_thread != os::thread_identity()) alignment = std::max(alignment, os::kCacheLineSize);
  const size_t number = supply->record_count;
  const bool fits = align_up(supply->unused.begin, alignment) + size <= supply->unused.end;
  if (!fits && supply->chunk_count == kSmallChunks && number < kObjectsForLargeChunks)
    return nullptr;
  Record* record = number < kMostObjects ? supply->records.make(number) : nullptr;
  if (record == nullptr || (!fits && !add_chunk())) {
    is_used_up = true;
    return nullptr;
  }
  last_thread = os::thread_identity();
  record->address = align_up(supply->unused.begin, alignment);
  record->units = static_cast<uint16_t>(size / kMinimumAlignment);
  record->origin = origin != nullptr ? *origin
                                     : Origin{snapshot, static_cast<uint32_t>(request) & 0xffffff,
                                              static_cast<uint16_t>(number)};
  supply->unused.begin =
      std::min(record->address + size + (size >= kSmallestSpaced ? kMinimumAlignment : 0),
               supply->unused.end);
  given_bytes = given_bytes + size;
  ++supply->record_count;
  return pointer_to(record->address);
}

// By hand, because Clang 14 cannot compile libstdc++'s views.
size_t first_ending_after(uintptr_t address, size_t low, size_t high) {
  while (low < high) {
    const size_t middle = low + (high - low) / 2;
    if (supply->records[middle].extent().end <= address)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

Record* search(uintptr_t address) {
  // In this order, so that every record that is counted has its chunk.
  size_t end = supply->record_count;
  for (size_t index = supply->chunk_count; index-- > 0;) {
    const auto [extent, first] = supply->chunks[index];
    if (first < end && extent.contains(address)) {
      const size_t found = first_ending_after(address, first, end);
      return found != end && supply->records[found].address <= address ? &supply->records[found]
                                                                       : nullptr;
    }
    end = std::min(end, first);
  }
  return nullptr;
}

}  // namespace

size_t scarcity() {
  constexpr size_t kHighest = 32;
  const size_t count = supply->record_count;
  return supply->chunk_count > kSmallChunks + 1
             ? kHighest
             : std::clamp<size_t>(count * count >> 20, 1, kHighest);
}

bool could_serve(size_t size, size_t alignment) {
  return !is_used_up && size <= kLargestSize && alignment <= os::kSmallestPageSize;
}

void* allocate(size_t size, size_t alignment, const site::Snapshot* snapshot) {
  return take(size, alignment, snapshot, nullptr);
}

void* allocate_successor(size_t size, const Record& old) {
  return take(size, kMinimumAlignment, nullptr, &old.origin);
}

Record* find(uintptr_t address) {
  // A buffer may be resized in place, or asked its size, again and again.
  static constinit thread_local Record* last = nullptr;
  if (Record* record = last; record != nullptr && record->extent().contains(address)) return record;
  return last = search(address);
}

void for_each_live(Callback<void(Extent)> visit) {
  for (size_t index = 0, count = supply->record_count; index < count; ++index)
    if (supply->records[index].state == kLive) visit(supply->records[index].extent());
}

bool release(Record& record) {
  if (Record::State live = kLive; !record.state.compare_exchange_strong(live, kFreed)) return false;
  freed_since_sweep += record.size();
  freed_bytes += record.size();
  ++freed_count;
  return true;
}

bool sweep(size_t least_freed) {
  bool has_returned = return_freed_pages(least_freed);
  if (has_fetched_ahead) {
    const os::Hold hold(central::lock());
    has_fetched_ahead = false;
    return_pages(supply->unused);
    has_returned = true;
  }
  return has_returned;
}

void publish() {
  layout.one_time_records = &supply->records;
  layout.one_time_count = &supply->record_count;
}

void add_to(Census& census) {
  // What is freed first, so that no difference is negative.
  const size_t count = freed_count;
  const size_t bytes = freed_bytes;
  census.live_objects += supply->record_count - count;
  census.live_bytes += given_bytes - bytes;
  census.free_bytes += bytes - std::min<size_t>(bytes, returned_bytes);
  census.address_bytes += given_bytes;
}

}  // namespace cling::heap::one_time
