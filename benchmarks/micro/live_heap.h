#pragma once

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <random>
#include <span>
#include <vector>

// Every benchmark's first argument multiplies its live heap, or its threads.
inline const std::vector<int64_t> kScales = {1, 10};

inline void touch(void* object) { *static_cast<volatile char*>(object) = 1; }

inline constexpr auto kFree = [](void* object) { std::free(object); };

// A fixed number of live objects, which are replaced a batch at a time in a random order.
// `fill(out, index)` allocates the object for one slot, and `Release` frees one.
template <class Fill, class Release = decltype(kFree)>
class LiveHeap {
 public:
  LiveHeap(size_t count, size_t batch, Fill fill, Release = kFree)
      : objects_(count / batch * batch), order_(objects_.size()), batch_(batch), fill_(fill) {
    std::iota(order_.begin(), order_.end(), 0);
    replace(order_);
    std::shuffle(order_.begin(), order_.end(), std::minstd_rand());
  }
  LiveHeap(const LiveHeap&) = delete;
  ~LiveHeap() {
    for (void* object : objects_) Release()(object);
  }

  void replace_batch() {
    replace(std::span(order_).subspan(next_, batch_));
    next_ += batch_;
    if (next_ == order_.size()) next_ = 0;
  }

 private:
  // One copy of this function, so that the first objects and the later ones share their site.
  [[gnu::noinline]] void replace(std::span<const uint32_t> slots) {
    for (uint32_t slot : slots) Release()(objects_[slot]);
    for (uint32_t slot : slots) {
      fill_(&objects_[slot], slot);
      touch(objects_[slot]);
    }
  }

  std::vector<void*> objects_;
  std::vector<uint32_t> order_;
  size_t batch_;
  size_t next_ = 0;
  Fill fill_;
};
