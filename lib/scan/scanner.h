// The scanner: a conservative search of the whole process for words that point into freed memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>

#include "os/used_pages.h"
#include "scan/target.h"
#include "scan/threads.h"

namespace cling::scan {

// Called at start-up, on the main thread, by whatever may scan later: by then there may be no
// address space left for the scanner's own needs.
void prepare();

// Wipes the frames that the caller's earlier calls have left on its stack. The allocator's own hold
// the very addresses that a scan looks for.
void wipe_dead_frames();

// What each mapping adds to the work below.
inline constexpr size_t kWorkPerMapping = 16 * kKiB;

struct Outcome {
  // False if a thread did not stop or a root could not be read. Nothing was reclaimed then.
  bool complete = true;
  // What the scan cost, as the bytes that could have been read in that time.
  size_t work = 0;
  Target::Swept swept;
};

// One whole scan, after the rest of any that advance() has begun of this target. The caller holds
// lock(), and no lock that `target` or the meta-heap needs. It leaves errno alone.
Outcome collect(Target& target);
template <class T>
  requires(!std::is_polymorphic_v<T>)
Outcome collect(T& object) {
  TargetOf<T> target(object);
  return collect(target);
}

// The same in slices, for a concurrent target: starts a scan or goes on with it, for about as long
// as `freed_bytes` pay for and at most some milliseconds. Nothing unless the scan has ended.
std::optional<Outcome> advance(Target& target, size_t freed_bytes);
template <class T>
  requires(!std::is_polymorphic_v<T>)
std::optional<Outcome> advance(T& object, size_t freed_bytes) {
  TargetOf<T> target(object);
  return advance(target, freed_bytes);
}

// Whether a scan waits for advance(). kHigh if it is short of time: the program writes pages about
// as fast as they are read. Takes no lock.
enum class Urgency : uint8_t { kNone, kLow, kHigh };
Urgency urgency();

// For the child of a fork. A scan that is under way will read everything at its end.
void start_in_child();
// The same for a process that is about to give up privileges, unless another thread is in a slice.
void close_descriptors();

struct Statistics {
  uint64_t scans = 0;
  // Those among them that were not complete.
  uint64_t failed_scans = 0;
  uint64_t total_pause_nanoseconds = 0;
  uint64_t longest_pause_nanoseconds = 0;
  uint64_t scanned_bytes = 0;
  uint64_t reclaimed_bytes = 0;
  // As of the last complete scan.
  uint64_t pinned_bytes = 0;
};

// Takes no lock.
Statistics statistics();

// For tests, after prepare(): scan as on an older kernel.
void use_page_source(os::PageSource source);

}  // namespace cling::scan
