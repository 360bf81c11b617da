#pragma once

#include "os/libc.h"
#include "os/lock.h"

namespace cling::guard {

// As os::Hold, for code that starts no thread. detect takes seven locks for each object, and an
// atomic operation waits for the stores before it, which there have just missed the TLB.
class [[nodiscard]] HoldIfThreaded {
 public:
  explicit HoldIfThreaded(os::Lock& lock)
      : lock_(os::is_surely_single_threaded() ? nullptr : &lock) {
    if (lock_ != nullptr) lock_->lock();
  }
  ~HoldIfThreaded() {
    if (lock_ != nullptr) lock_->unlock();
  }
  HoldIfThreaded(const HoldIfThreaded&) = delete;
  HoldIfThreaded& operator=(const HoldIfThreaded&) = delete;

 private:
  os::Lock* const lock_;
};

}  // namespace cling::guard
