#pragma once

#include <atomic>
#include <cstdint>

namespace cling::os {

// A mutex on a futex. It is not recursive, except for the thread that holds it across a fork:
// fork handlers that were registered before ours run in that time, and may allocate.
class Lock {
 public:
  // True if it was not free at once.
  bool lock() {
    if (try_lock()) [[likely]]
      return false;
    wait_and_lock();
    return true;
  }

  bool try_lock() {
    uint32_t expected = kFree;
    // Pairs with the release in unlock().
    return state_.compare_exchange_strong(expected, kHeld, std::memory_order_acquire);
  }

  void unlock() {
    // Relaxed: only the holder writes the field.
    if (forking_thread_.load(std::memory_order_relaxed) != 0) [[unlikely]]
      return;
    // Pairs with try_lock(). Neither is a full barrier: a later load may pass an earlier store.
    if (state_.exchange(kFree, std::memory_order_release) == kContended) [[unlikely]]
      wake_one();
  }

  // A lone thread takes nothing: it may be in a signal handler that interrupted the holder.
  void lock_for_fork();
  // For the parent and the child alike. Does nothing without lock_for_fork().
  void unlock_after_fork();

 private:
  static constexpr uint32_t kFree = 0;
  static constexpr uint32_t kHeld = 1;
  static constexpr uint32_t kContended = 2;

  void wait_and_lock();
  void wake_one();

  std::atomic<uint32_t> state_ = kFree;
  std::atomic<uintptr_t> forking_thread_ = 0;
};

class [[nodiscard]] Hold {
 public:
  explicit Hold(Lock& lock) : lock_(lock), has_waited_(lock.lock()) {}
  ~Hold() { lock_.unlock(); }
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;

  bool has_waited() const { return has_waited_; }

 private:
  Lock& lock_;
  const bool has_waited_;
};

}  // namespace cling::os
