// Cling's promise: an address is only ever reused by the same site, at the same offset. Sites
// allocate and free in waves, and the ledger then shows who had which address.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <initializer_list>

#include "isolation/ledger.h"
#include "support/case.h"

// A site keeps its objects instead of returning them, so it is not itself a wrapper.
using Fill = void (*)(void** out, size_t count, size_t size);

struct Site {
  Fill fill;
  void (*drop)(void*) = free;
};

// Each expansion is a new call site; the expression may use `size` and the index `i`.
#define FILL(...)                                                     \
  [](void** out, size_t count, [[maybe_unused]] size_t size) OPAQUE { \
    DISTINCT(__COUNTER__);                                            \
    for (size_t i = 0; i < count; i++) out[i] = hide(__VA_ARGS__);    \
  }
#define SITE(...) (Site{FILL(__VA_ARGS__)})

constexpr size_t kMaxWave = 4096;
inline void* objects[kMaxWave];

inline size_t wave_length(size_t size) { return std::clamp<size_t>(4 * MIB / size, 6, kMaxWave); }

// Every site is called from here, so only the innermost frames tell two sites apart.
OPAQUE inline void allocate(Site site, uintptr_t owner, size_t size, size_t count) {
  site.fill(objects, count, size);
  for (size_t i = 0; i < count; i++) {
    ledger.record(objects[i], size, owner);
    static_cast<volatile char*>(objects[i])[size - 1] = 0;
  }
}

OPAQUE inline void wave(Site site, uintptr_t owner, size_t size, size_t count = 0) {
  if (!count) count = wave_length(size);
  allocate(site, owner, size, count);
  for (size_t i = 0; i < count; i++) site.drop(objects[i]);
}

using Sizes = std::initializer_list<size_t>;
constexpr Sizes kTypical = {48, 1000, 20 * KIB, 2 * MIB};

// The sites take turns for several rounds, so that merely delaying reuse is not enough.
inline void expect_apart(Site a, Site b, Sizes sizes = kTypical, void (*between)() = [] {}) {
  const Site sites[] = {a, b};
  for (size_t size : sizes)
    for (size_t turn = 0; turn < 8; turn++) {
      wave(sites[turn % 2], turn % 2, size);
      between();
      // With that option, a scan lets free blocks change site.
      if (turn == 4 && !has_option("recover_addresses")) collect();
    }
  ledger.expect_owners_apart();
}

// Shows a wrapper several sizes from a third site; where those objects land is not judged.
inline void warm_up(Site site) {
  for (size_t size = 24; size < 100 * KIB; size += size / 2) {
    site.fill(objects, 4, size);
    for (size_t i = 0; i < 4; i++) site.drop(objects[i]);
  }
}

#define EXPECT_APART(...) expect_apart(SITE(__VA_ARGS__), SITE(__VA_ARGS__))
#define EXPECT_APART_ONCE_WARM(...) (warm_up(SITE(__VA_ARGS__)), EXPECT_APART(__VA_ARGS__))

struct Shape {
  virtual ~Shape() = default;
  char fields[56];
};

struct Message {
  char text[64];
};

static_assert(sizeof(Shape) == sizeof(Message));

template <class T>
void destroy(void* p) {
  delete static_cast<T*>(p);
}
inline void destroy_array(void* p) { delete[] static_cast<char*>(p); }

inline void expect_new_apart() {
  expect_apart({FILL(new Shape), destroy<Shape>}, {FILL(new Message), destroy<Message>},
               {sizeof(Shape)});
}

// Reuse does happen: 200 waves may take no more addresses than 20 would.
inline void expect_reuse(Site site, size_t size) {
  for (size_t turn = 0; turn < hide_size(200); turn++) {
    wave(site, 0, size, std::min<size_t>(wave_length(size), 1000));
    if (turn % 8 == 0) collect();
  }
  ledger.expect_reuse();
}
