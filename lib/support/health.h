// Whether the running mode gives all that it promises. Only profiles and `cling-report` read this.
#pragma once

#include <atomic>
#include <cstdint>

#include "support/relaxed.h"

namespace cling {

struct Health {
  enum class Answer : uint8_t { kUnknown, kYes, kNo };
  static Answer answer(bool is_so) { return is_so ? Answer::kYes : Answer::kNo; }

  enum class ScanFailure : uint8_t { kNone, kThreads, kMappings, kUnreadable, kTooSparse };

  // Written under the scanner's lock.
  Relaxed<uint64_t> scans, failed_scans, consecutive_failed_scans;
  // Why the last one that failed did.
  Relaxed<ScanFailure> scan_failure;

  // Guard regions that a kernel which has them refused, as it does on locked memory.
  std::atomic<uint64_t> guard_regions_refused = 0;
  // Guards that stand in neither way, for lack of mappings or of budget.
  std::atomic<uint64_t> guards_missed = 0;
  // Those that detect gave a plain slot.
  std::atomic<uint64_t> unchecked_objects = 0;
  // 1 once instrumented code has run, which may have come by dlopen.
  Relaxed<uint8_t> barrier_has_run;
  // For every kind of memory that was tried.
  Relaxed<Answer> has_guard_regions;
  Relaxed<Answer> is_sealed;
};

extern constinit Health health;

}  // namespace cling
