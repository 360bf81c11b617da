// One thread. An operation is one allocation and its free, or one realloc.

#include <cstring>
#include <new>
#include <utility>

#include "live_heap.h"
#include "sites.h"

namespace {

constexpr int64_t kKiB = 1024;
constexpr int64_t kMiB = kKiB * kKiB;
constexpr size_t kLiveObjects = 2048;

template <class Fill, class Release = decltype(kFree)>
void churn(benchmark::State& state, size_t live, Fill fill, Release release = kFree) {
  size_t batch = std::min<size_t>(live, 32);
  LiveHeap heap(live * state.range(0), batch, fill, release);
  while (state.KeepRunningBatch(batch)) heap.replace_batch();
}

size_t live_objects_of(size_t size) { return std::clamp<size_t>(4 * kMiB / size, 2, kLiveObjects); }

void sizes(benchmark::State& state) {
  size_t size = state.range(1);
  churn(state, live_objects_of(size), [size](void** out, size_t) { *out = std::malloc(size); });
}

void zeroed(benchmark::State& state) {
  size_t size = state.range(1);
  churn(state, live_objects_of(size), [size](void** out, size_t) { *out = std::calloc(1, size); });
}

constexpr auto kDelete = [](void* object) { operator delete(object); };

void plain_new(benchmark::State& state) {
  size_t size = state.range(1);
  churn(state, kLiveObjects, [size](void** out, size_t) { *out = operator new(size); }, kDelete);
}

void nothrow_new(benchmark::State& state) {
  size_t size = state.range(1);
  auto fill = [size](void** out, size_t) { *out = operator new(size, std::nothrow); };
  churn(state, kLiveObjects, fill, kDelete);
}

template <size_t Alignment>
void aligned_new(benchmark::State& state) {
  size_t size = state.range(1);
  auto fill = [size](void** out, size_t) {
    *out = operator new(size, std::align_val_t{Alignment});
  };
  churn(state, kLiveObjects, fill,
        [](void* object) { operator delete(object, std::align_val_t{Alignment}); });
}

template <size_t Alignment>
void aligned(benchmark::State& state) {
  size_t size = state.range(1);
  churn(state, kLiveObjects, [size](void** out, size_t) {
    if (posix_memalign(out, Alignment, size) != 0) std::abort();
  });
}

void sites(benchmark::State& state) {
  uint32_t count = state.range(1);
  churn(state, std::max<size_t>(kLiveObjects, count),
        [count](void** out, uint32_t slot) { kSites[slot % count](out); });
}

// The check after the call keeps it from becoming a jump.
template <int Depth>
[[gnu::noinline]] void* wrapped_malloc(size_t size) {
  void* object;
  if constexpr (Depth == 1)
    object = std::malloc(size);
  else
    object = wrapped_malloc<Depth - 1>(size);
  benchmark::DoNotOptimize(object);
  return object;
}

void wrappers(benchmark::State& state) {
  using Allocate = void* (*)(size_t);
  constexpr Allocate kByDepth[] = {std::malloc, wrapped_malloc<1>, wrapped_malloc<2>,
                                   wrapped_malloc<3>};
  Allocate allocate = kByDepth[state.range(1)];
  churn(state, kLiveObjects, [allocate](void** out, size_t) { *out = allocate(48); });
}

// Buffers take turns to grow by a quarter and fill the new part; at the limit they start again.
void growth(benchmark::State& state) {
  std::vector<size_t> steps;
  for (int64_t size = 16; size < state.range(1); size += size / 4) steps.push_back(size);
  std::vector<char*> buffers(2 * state.range(0));
  while (state.KeepRunningBatch(steps.size() * buffers.size())) {
    size_t filled = 0;
    for (size_t size : steps) {
      for (char*& buffer : buffers) {
        void* grown = std::realloc(buffer, size);
        if (!grown) std::abort();
        buffer = static_cast<char*>(grown);
        std::memset(buffer + filled, 1, size - filled);
      }
      filled = size;
    }
    for (char*& buffer : buffers) std::free(std::exchange(buffer, nullptr));
  }
}

void add(const char* name, void (*function)(benchmark::State&), const char* argument,
         const std::vector<int64_t>& values) {
  benchmark::RegisterBenchmark(name, function)
      ->ArgNames({"scale", argument})
      ->ArgsProduct({kScales, values});
}

[[maybe_unused]] const bool kRegistered = [] {
  add("malloc", sizes, "size",
      {16, 64, 256, kKiB, 4 * kKiB, 16 * kKiB, 64 * kKiB, 256 * kKiB, kMiB, 8 * kMiB, 64 * kMiB});
  add("calloc", zeroed, "size", {64, 4 * kKiB, kMiB});
  add("new", plain_new, "size", {64});
  add("new_nothrow", nothrow_new, "size", {64});
  add("new_aligned_16", aligned_new<16>, "size", {64});
  add("new_aligned_64", aligned_new<64>, "size", {64});
  add("posix_memalign_16", aligned<16>, "size", {64});
  add("posix_memalign_64", aligned<64>, "size", {64});
  add("realloc", growth, "limit", {4 * kKiB, 256 * kKiB, 8 * kMiB});
  add("sites", sites, "count", {1, 10, 100, 1000, kSiteCount});
  add("wrappers", wrappers, "depth", {0, 1, 2, 3});
  return true;
}();

}  // namespace
