// RUN: %cxx -O0 %s %link -o %t && %t
// RUN: %cxx -O2 -ffunction-sections -Wl,--icf=all %s %link -o %t && %t
// RUN: %cxx -O2 -flto -fno-pic -no-pie %s %link -o %t && %t
// RUN: %if clang-19 %{ %cxx -O2 -stdlib=libc++ %s %link -o %t && %t %}
#include <memory>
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
struct alignas(64) Pumpkin {
  long words[8];
};

template <typename T>
void* by_new(int /*which*/) {
  return new T;
}
template <typename T>
void* by_array(int /*which*/) {
  return new (std::nothrow) T[1];
}
template <typename T>
void* by_allocator(int /*which*/) {
  return std::allocator<T>().allocate(1);
}
void* merged(int which) { return which != 0 ? static_cast<void*>(new Apple) : new Pear; }

int main() {
  EXPECT(share_pool(by_new<Apple>, by_array<Apple>));
  EXPECT(share_pool(by_new<Apple>, by_allocator<Apple>));
  EXPECT(share_pool(by_new<Melon>, by_allocator<Melon>));
  EXPECT(share_pool(by_new<Melon>, by_array<Melon>));
  EXPECT(!share_pool(by_new<Apple>, by_new<Pear>));
  EXPECT(!share_pool(by_new<Melon>, by_new<Pumpkin>));
  EXPECT(!share_pool(by_array<Apple>, by_array<Pear>));
  EXPECT(!share_pool(by_allocator<Apple>, by_allocator<Pear>));
  EXPECT(!share_pool(merged, merged));

  const auto first = [number = 1L] { return number; };
  const auto second = [number = 2L] { return number; };
  EXPECT(!share_pool(by_allocator<std::remove_const_t<decltype(first)>>,
                     by_allocator<std::remove_const_t<decltype(second)>>));
}
