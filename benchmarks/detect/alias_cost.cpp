// The cost of a malloc, a write and a free in the detect mode, and in the two simpler ways to give
// each object pages of its own.

#include <benchmark/benchmark.h>
#include <err.h>
#include <sys/mman.h>

#include <array>
#include <cstdlib>

namespace {

constexpr size_t kPage = 4096;
constexpr size_t kSize = 64;
constexpr size_t kLive = 1000;

// Each step frees the oldest of the live objects and makes a new one.
template <class Allocate, class Release>
void churn(benchmark::State& state, Allocate allocate, Release release) {
  std::array<char*, kLive> live{};
  for (size_t index = 0; index < kLive; ++index) live[index] = allocate(index);
  size_t index = 0;
  for ([[maybe_unused]] auto step : state) {
    release(live[index]);
    live[index] = allocate(index);
    *live[index] = 1;
    benchmark::ClobberMemory();
    index = (index + 1) % kLive;
  }
  for (char* object : live) release(object);
}

char* map(size_t size, int protection, int flags) {
  return static_cast<char*>(mmap(nullptr, size, protection, flags | MAP_ANONYMOUS, -1, 0));
}

char* page_of(char* object) { return object - reinterpret_cast<uintptr_t>(object) % kPage; }

void detect(benchmark::State& state) {
  churn(state, [](size_t) { return static_cast<char*>(malloc(kSize)); }, free);
}

// Both never use an address twice, and leave what they have freed inaccessible. Neither stores a
// stack or scans.

size_t addresses_for(const benchmark::State& state) {
  return (static_cast<size_t>(state.max_iterations) + kLive) * kPage;
}

void revoke(char* object) {
  constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
  if (mmap(page_of(object), kPage, PROT_NONE, kFlags, -1, 0) == MAP_FAILED) err(1, "mmap");
}

void mremap_alias(benchmark::State& state) {
  char* const slots = map(kLive * kSize, PROT_READ | PROT_WRITE, MAP_SHARED);
  char* const area = map(addresses_for(state), PROT_NONE, MAP_PRIVATE);
  const auto allocate = [&, next = area](size_t index) mutable {
    void* alias =
        mremap(page_of(slots + index * kSize), 0, kPage, MREMAP_MAYMOVE | MREMAP_FIXED, next);
    next += kPage;
    return static_cast<char*>(alias) + index * kSize % kPage;
  };
  churn(state, allocate, revoke);
  munmap(area, addresses_for(state));
  munmap(slots, kLive * kSize);
}

void private_page(benchmark::State& state) {
  char* const area = map(addresses_for(state), PROT_NONE, MAP_PRIVATE);
  const auto allocate = [next = area](size_t) mutable {
    mprotect(next, kPage, PROT_READ | PROT_WRITE);
    return (next += kPage) - kPage;
  };
  churn(state, allocate, revoke);
  munmap(area, addresses_for(state));
}

// What the kernel alone takes in the detect mode: one guard for each object, on a page that is
// mapped, and the removal of many at once.
void guard_alone(benchmark::State& state) {
  constexpr int kGuardInstall = 102;
  constexpr int kGuardRemove = 103;
  constexpr size_t kPages = 512;
  char* const view = map(kPages * kPage, PROT_READ | PROT_WRITE, MAP_SHARED);
  size_t page = 0;
  for ([[maybe_unused]] auto step : state) {
    char* object = view + page * kPage;
    *object = static_cast<char>(*static_cast<volatile char*>(object) + 1);
    benchmark::ClobberMemory();
    if (madvise(object, kPage, kGuardInstall) != 0) err(1, "guard regions need Linux 6.15");
    page = (page + 1) % kPages;
    if (page == 0) madvise(view, kPages * kPage, kGuardRemove);
  }
  munmap(view, kPages * kPage);
}

BENCHMARK(detect);
BENCHMARK(guard_alone);
BENCHMARK(mremap_alias);
BENCHMARK(private_page);

}  // namespace

extern "C" const char* cling_default_options() { return "mode=detect"; }
