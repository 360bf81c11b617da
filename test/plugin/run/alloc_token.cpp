// Clang's own tokens, without the plugin.
// REQUIRES: clang-22
// RUN: %plain_cxx -O0 -fsanitize=alloc-token %s %link -o %t && %t
// RUN: %plain_cxx -O2 -fsanitize=alloc-token %s %link -o %t && %t
// RUN: llvm-nm %t | grep __alloc_token_ | count 17
#include <malloc.h>
#include <stdint.h>

#include <new>

#include "../inputs/pools.h"

struct Apple {
  long words[4];
};
struct Pear {
  long words[4];
};
struct alignas(64) Melon {
  long words[8];
};

void* volatile kept;

// The optimiser makes jumps of these, so only their tokens differ.
void* apple(int /*which*/) { return new Apple; }
void* pear(int /*which*/) { return new Pear; }

// These have one token, so only their sites differ.
[[clang::disable_tail_calls]] void* text(int /*which*/) { return new char[32]; }
[[clang::disable_tail_calls]] void* more_text(int /*which*/) { return new char[32]; }

bool is_aligned(void* object, uintptr_t alignment) {
  kept = object;
  return kept != nullptr && reinterpret_cast<uintptr_t>(kept) % alignment == 0;
}

int main() {
  EXPECT(share_pool(apple, apple));
  EXPECT(!share_pool(apple, pear));
  EXPECT(share_pool(text, text));
  EXPECT(!share_pool(text, more_text));

  EXPECT(is_aligned(malloc(32), 16));
  EXPECT(is_aligned(realloc(kept, 64), 16));
  EXPECT(is_aligned(reallocarray(kept, 8, 64), 16));
  EXPECT(is_aligned(calloc(4, 8), 16));
  EXPECT(is_aligned(aligned_alloc(128, 128), 128));
  EXPECT(is_aligned(memalign(128, 8), 128));
  EXPECT(is_aligned(valloc(8), 4096));
  EXPECT(is_aligned(pvalloc(8), 4096));
  void* object = nullptr;
  EXPECT(posix_memalign(&object, 128, 8) == 0 && is_aligned(object, 128));
  EXPECT(is_aligned(new (std::nothrow) Apple, 16));
  EXPECT(is_aligned(new (std::nothrow) Apple[2], 16));
  EXPECT(is_aligned(new Melon, 64));
  EXPECT(is_aligned(new Melon[2], 64));
  EXPECT(is_aligned(new (std::nothrow) Melon, 64));
  EXPECT(is_aligned(new (std::nothrow) Melon[2], 64));
}
