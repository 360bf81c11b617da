// When a mode scans: each time that the program has freed a threshold's worth.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>

#include "heap/central.h"
#include "os/processor.h"
#include "scan/threads.h"

namespace cling::scan {

class alignas(os::kCacheLineSize) Pace {
 public:
  constexpr Pace(size_t smallest, size_t largest_back_off)
      : smallest_(smallest), largest_back_off_(largest_back_off), threshold_(smallest) {}

  // Counts freed bytes. If a scan is due, it calls `scan` under lock(), which calls restart().
  template <class Scan>
  void add(size_t bytes, bool is_urgent, Scan scan) {
    const size_t freed = freed_ += bytes;
    if (freed < threshold_ && !is_urgent) [[likely]]
      return;
    // While another thread scans, this one goes on, unless the frees are outrunning the sweep.
    if (!lock().try_lock()) {
      if (freed < 2 * threshold_ + heap::central::reserved_bytes() / 16) return;
      lock().lock();
    }
    if (freed_ >= threshold_ || is_urgent) scan();
    lock().unlock();
  }

  size_t freed() const { return freed_; }
  size_t threshold() const { return threshold_; }

  // These need lock().
  void restart() { freed_ = 0; }
  // Scans that fail become rarer.
  void set_threshold(size_t wanted, bool has_failed = false) {
    threshold_ =
        std::max(wanted, has_failed ? std::min(2 * threshold_, largest_back_off_) : smallest_);
  }

 private:
  const size_t smallest_;
  const size_t largest_back_off_;
  std::atomic<size_t> freed_ = 0;
  std::atomic<size_t> threshold_;
};

}  // namespace cling::scan
