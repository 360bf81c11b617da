// What unwinding keeps apart stays apart with the plugin, unless it is of one real class type.
// DEFINE: %{library} = %cxx -shared -fPIC -fvisibility=hidden %S/../inputs/hidden_class.cpp %link
// RUN: %{library} -Dmake=hidden -DBase=Shape -Dmethod=draw -o %t.1.so
// RUN: %{library} -Dmake=other_base -DBase=File -Dmethod=draw -o %t.2.so
// RUN: %{library} -Dmake=other_method -DBase=Shape -Dmethod=erase -o %t.3.so
// DEFINE: %{program} = %s %t.1.so %t.2.so %t.3.so %link -o %t
// RUN: %cxx -O0 %{program} && %t
// RUN: %cxx -O2 %{program} && %t
// RUN: %cxx -O2 -fno-omit-frame-pointer %{program} && %t
// RUN: %if clang-19 %{ %cxx -O2 -stdlib=libc++ %{program} && %t %}
#include <array>
#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "../inputs/pools.h"

extern "C" void* hidden(int which);
extern "C" void* other_base(int which);
extern "C" void* other_method(int which);

struct Apple {
  long words[4];
};

volatile size_t four = 4;
void* volatile kept;

// Each value of kSite makes another site.
template <typename T, int kSite>
void* by_new(int /*which*/) {
  kept = new T;
  return kept;
}
template <typename T, int kSite>
void* by_array(int /*which*/) {
  kept = new T[four];
  return kept;
}
template <typename T, int kSite>
void* by_allocator(int /*which*/) {
  kept = std::allocator<T>().allocate(four);
  return kept;
}
// The container is never destroyed, so its memory is the caller's to free.
template <typename T, int kSite>
[[gnu::flatten]] void* by_vector(int /*which*/) {
  alignas(std::vector<T>) char place[sizeof(std::vector<T>)];
  kept = (new (place) std::vector<T>(four))->data();
  return kept;
}
template <typename T, int kSite>
[[gnu::flatten]] void* by_list(int /*which*/) {
  alignas(std::list<T>) char place[sizeof(std::list<T>)];
  kept = reinterpret_cast<void**>(&(new (place) std::list<T>)->emplace_back()) - 2;
  return kept;
}

#define EXPECT_SITES_APART(way, ...) EXPECT_APART((way<__VA_ARGS__, 1>), (way<__VA_ARGS__, 2>))
#define EXPECT_SITES_SHARE(way, ...) EXPECT(share_pool(way<__VA_ARGS__, 1>, way<__VA_ARGS__, 2>))

int main() {
  EXPECT_SITES_APART(by_new, uint64_t);
  EXPECT_SITES_APART(by_array, uint64_t);
  EXPECT_SITES_APART(by_array, void*);
  EXPECT_SITES_APART(by_array, long Apple::*);
  EXPECT_SITES_APART(by_allocator, uint64_t);
  EXPECT_SITES_APART(by_new, std::array<uint64_t, 4>);
  EXPECT_SITES_APART(by_new, std::pair<uint64_t, void*>);
  EXPECT_SITES_APART(by_array, std::atomic<uint64_t>);
  EXPECT_SITES_APART(by_new, std::aligned_storage_t<32>);
#ifdef __OPTIMIZE__
  EXPECT_SITES_APART(by_vector, uint64_t);
  EXPECT_SITES_APART(by_list, uint64_t);
#endif
  EXPECT_APART(hidden, other_base);
  EXPECT_APART(hidden, other_method);

  EXPECT_SITES_SHARE(by_array, Apple);
  EXPECT_SITES_SHARE(by_vector, Apple);
  EXPECT_SITES_SHARE(by_list, Apple);
  EXPECT_SITES_SHARE(by_new, std::pair<uint64_t, Apple>);
  EXPECT_SITES_SHARE(by_new, std::string);
  return failures;
}
