#include "modes/counting/counting.h"

#include <optional>

#include "modes/counting/counts.h"
#include "modes/counting/profile.h"
#include "os/processor.h"
#include "os/sealed.h"
#include "support/relaxed.h"

namespace cling::counting {
namespace {

// Only the thread that is in leave_out(), and later the one that frees its object, write these.
constinit Relaxed<uintptr_t> uncounted_thread;
constinit Relaxed<void*> uncounted_object;

class CountingLayer final : public Layer {
 public:
  using Layer::Layer;

  void* allocate(const Request& request) override {
    void* object = inner().allocate(request);
    if (uncounted_thread == os::thread_identity()) {
      uncounted_object = object;
    } else if (object != nullptr) {
      count(object, request.size);
    }
    return object;
  }

  void release(void* object) override {
    if (object == uncounted_object) {
      uncounted_object = nullptr;
    } else {
      const report::Object old = inner().inspect(object, Operation::kFree);
      if (old.address != 0) count_release(old.site, old.size);
    }
    inner().release(object);
  }

  void* reallocate(void* object, size_t size) override {
    const report::Object old = inner().inspect(object, Operation::kRealloc);
    void* resized = inner().reallocate(object, size);
    if (resized == nullptr) return nullptr;
    if (old.address != 0) count_release(old.site, old.size);
    count(resized, size);
    return resized;
  }

  // The counts are exact in every mode, whatever it holds back or adds.
  heap::Census census(heap::Effort effort) override {
    heap::Census census = inner().census(effort);
    census.live_objects = totals().live_objects;
    census.live_bytes = totals().live_bytes;
    return census;
  }

 private:
  void count(const void* object, size_t requested) {
    const report::Object made = inner().inspect(object, Operation::kUsableSize);
    count_allocation(made.site, requested, made.size);
  }
};

// Written once, at start-up.
CLING_SEALED constinit std::optional<CountingLayer> layer;

}  // namespace

Mode& start(Mode& inner) {
  remember_origin();
  return layer.emplace(inner);
}

bool is_on() { return layer.has_value(); }

void leave_out(Callback<void()> call) {
  uncounted_thread = os::thread_identity();
  call();
  uncounted_thread = 0;
}

}  // namespace cling::counting
