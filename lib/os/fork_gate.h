#pragma once

#include <atomic>
#include <cstdint>

#include "os/lock.h"

namespace cling::os {

// Keeps a fork and some kind of call apart. Any number of threads may be inside at once.
class ForkGate {
 public:
  // The caller is inside for as long as this lives. Visits may nest.
  class [[nodiscard]] Visit {
   public:
    explicit Visit(ForkGate& gate);
    ~Visit();
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;

   private:
    ForkGate& gate_;
    const ForkGate* outer_;
  };

  // Keeps other threads out, and waits for those inside to leave, or for about this long. False
  // if some are still inside.
  bool close(uint64_t milliseconds);
  // Does nothing without close().
  void open(bool is_child);

 private:
  uint32_t own_visits() const;

  Lock door_;
  // It grows only under `door_`.
  std::atomic<uint32_t> visitors_ = 0;
  // Written under `door_`.
  std::atomic<bool> is_closed_ = false;
};

}  // namespace cling::os
