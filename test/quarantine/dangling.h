// Freed objects whose addresses the test knows without holding a pointer to them.
#pragma once

#include <cling.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "os/extent.h"
#include "os/platform.h"
#include CLING_FOR_PROCESSOR(scan, hiding.h)

namespace cling {

// An address, complemented.
class Hidden {
 public:
  Hidden() = default;
  explicit Hidden(const void* pointer) : bits_(flip(address_of(pointer))) {}

  char* reveal() const { return pointer_to<char>(flip(bits_)); }
  Hidden operator+(size_t offset) const {
    Hidden moved = *this;
    moved.bits_ -= offset;
    return moved;
  }
  uintptr_t bits() const { return bits_; }
  auto operator<=>(const Hidden&) const = default;

  void plant(volatile void* place) const { store_flipped(place, bits_); }

 private:
  static uintptr_t flip(uintptr_t bits) {
    FLIP(bits);
    return bits;
  }

  uintptr_t bits_ = 0;
};

[[gnu::noinline]] inline void wipe_dead_frames() {
  std::array<char, 32 * kKiB> frames;
  explicit_bzero(frames.data(), frames.size());
}

// A scan that finds only the pointers that the test means to keep. It has no frame of its own, in
// which old ones could last.
[[gnu::always_inline]] inline size_t collect() {
  wipe_dead_frames();
  return cling_collect();
}

inline cling_stats statistics() {
  cling_stats stats;
  cling_get_stats(&stats, sizeof stats);
  return stats;
}

// Fewer than `count` if memory runs out.
[[gnu::noinline]] inline std::vector<Hidden> allocate_many(cling_pool pool, size_t size,
                                                           size_t count) {
  std::vector<Hidden> objects;
  objects.reserve(count);
  while (objects.size() < count) {
    void* object = cling_pool_malloc(pool, size);
    if (object == nullptr) break;
    objects.emplace_back(std::memset(object, 'x', std::min(size, 4 * kKiB)));
  }
  return objects;
}

[[gnu::noinline]] inline void free_all(const std::vector<Hidden>& objects) {
  for (const Hidden object : objects) std::free(object.reveal());
}

// An object in a pool of its own, among others that are freed with it.
class Victim {
 public:
  enum class Neighbours : uint8_t { kFreed, kLive };

  [[gnu::noinline]] explicit Victim(size_t size, Neighbours neighbours = Neighbours::kFreed)
      : size_(size), batch_(std::max<size_t>(8, 128 * kKiB / size)) {
    static std::array<char, 256> keys;
    static size_t next_key = 0;
    pool = cling_pool_keyed(&keys.at(next_key++));
    objects_ = allocate_many(pool, size, batch_);
    const auto middle = objects_.begin() + static_cast<ptrdiff_t>(batch_ / 2);
    address = *middle;
    if (neighbours == Neighbours::kLive) {
      objects_.erase(middle + 1);
      objects_.erase(middle - 1);
    }
  }

  // This may start a scan, so the test plants its pointer first.
  void free() { free_all(objects_); }

  // Scans, and then asks the pool for more objects than it has free.
  [[gnu::always_inline]] bool comes_back() {
    collect();
    return is_handed_out();
  }

  cling_pool pool;
  Hidden address;

 private:
  [[gnu::noinline]] bool is_handed_out() {
    batch_ *= 2;
    const std::vector<Hidden> objects = allocate_many(pool, size_, batch_);
    free_all(objects);
    return std::ranges::count(objects, address) != 0;
  }

  size_t size_;
  size_t batch_;
  std::vector<Hidden> objects_;
};

}  // namespace cling
