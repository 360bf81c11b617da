// What the modes share that keep a freed object out of use until nothing points to it.
#pragma once

#include "modes/mode.h"
#include "scan/pace.h"
#include "scan/retired.h"

namespace cling {

// It has no variables of its own, so that it can be sealed. A process has at most one.
class RetiringMode : public Mode {
 public:
  // With this much after each object, a pointer just past its end does not point into the next one.
  static constexpr size_t kPadding = 1;

  static report::Object unpadded(heap::Slot slot) {
    report::Object object = slot.object();
    object.size -= kPadding;
    object.padding = kPadding;
    return object;
  }

  void* allocate(const Request& request) override;
  report::Object inspect(const void* object, Operation operation) override {
    return unpadded(unretired_slot(object, operation));
  }
  std::optional<report::Object> find(uintptr_t address) override {
    const std::optional<heap::Slot> slot = heap::find_slot(address);
    return slot ? std::optional(unpadded(*slot)) : std::nullopt;
  }
  heap::Census census(heap::Effort effort) override;
  bool allows_fast_allocation() const override { return true; }

 protected:
  static constexpr size_t kLargestBackOff = 1024 * kMiB;

  ~RetiringMode() = default;

  static void start(size_t smallest_threshold);

  // Reports anything but an object that the program has not freed.
  static heap::Slot unretired_slot(const void* object, Operation operation) {
    const heap::Slot slot = heap::live_slot(object, operation);
    if (scan::RetiredSet::contains(slot)) report::double_free(operation, unpadded(slot));
    return slot;
  }

  // Adds to what has been freed, and calls reclaim() if that reaches the threshold.
  void charge(size_t weight) {
    if (weight <= prepaid_bytes_) [[likely]]
      prepaid_bytes_ -= weight;
    else
      pay(weight);
  }

  // Runs under scan::lock(), and restarts the pace.
  virtual void reclaim() = 0;
  // Runs in its place while a scan is under way, and gives that its next slice.
  virtual void go_on_scanning(size_t /*freed_bytes*/) {}
  static scan::Pace& pace();

 private:
  void pay(size_t weight);

  static inline constinit thread_local size_t prepaid_bytes_ = 0;
};

}  // namespace cling
