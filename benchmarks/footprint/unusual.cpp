// Correct but unusual requests, at which an allocator can waste memory, addresses or time.

#include <err.h>
#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <vector>

#include "machine_code.h"
#include "workload.h"

namespace {

void touch(char* object, size_t size, size_t stride) {
  for (size_t offset = 0; offset < size; offset += stride)
    static_cast<volatile char*>(object)[offset] = 1;
}

struct Tables {
  size_t count, size, stride;
};

}  // namespace

// One site callocs a table of `dense` MiB that is filled, and then `count` of `mib` that are
// touched once in `stride` KiB.
void tables() {
  size_t threads = number("threads", 1), rounds = number("rounds", 1);
  std::vector<Tables> plan;
  for (size_t round = 0; round < rounds; round++) {
    plan.push_back({1, number("dense") * kMiB, kPage});
    plan.push_back({number("count") / threads, number("mib") * kMiB, number("stride") << 10});
  }
  run_threads(threads, [&](size_t) {
    for (const Tables& step : plan) {
      std::vector<char*> live(step.count);
      for (char*& table : live)
        touch(table = checked(std::calloc(1, step.size)), step.size, step.stride);
      for (char* table : live) std::free(table);
    }
  });
}

// Code without unwind tables calls malloc from `calls` addresses, and each object is freed at once.
void generated() {
  using Function = void* (*)(size_t, void* (*)(size_t));
  size_t calls = number("calls"), rounds = number("rounds", 1), length = calls * sizeof kCode;
  Sizes sizes;
  void* mapping = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) err(EXIT_FAILURE, "mmap");
  char* code = static_cast<char*>(mapping);
  for (size_t i = 0; i < calls; i++) std::memcpy(code + i * sizeof kCode, kCode, sizeof kCode);
  __builtin___clear_cache(code, code + length);
  if (mprotect(code, length, PROT_READ | PROT_EXEC) != 0) err(EXIT_FAILURE, "mprotect");
  run_threads(number("threads", 1), [&](size_t index) {
    Random random(index);
    for (size_t i = 0; i < rounds * calls; i++) {
      auto function = reinterpret_cast<Function>(code + i % calls * sizeof kCode);
      size_t size = sizes.pick(random);
      std::free(std::memset(checked(function(size, std::malloc)), 1, size));
    }
  });
}

// One site keeps its last `held` objects, while their size climbs from `min` to `max` in `steps`.
void drift() {
  size_t threads = number("threads", 1), steps = number("steps") / threads;
  size_t held = number("held") / threads, min = number("min"), max = number("max");
  if (held == 0) errx(2, "each thread needs an object to hold");
  run_threads(threads, [&](size_t) {
    std::vector<void*> objects(held);
    for (size_t step = 0; step < steps; step++) {
      std::free(objects[step % held]);
      objects[step % held] = filled_at(0, min + (max - min) * step / steps);
    }
  });
}

// Makes `count` live objects with that `alignment`, and frees them. With `before`, the site first
// does so with that alignment, which leaves it free addresses that do not fit.
void aligned() {
  size_t threads = number("threads", 1), rounds = number("rounds", 1);
  size_t share = number("count") / threads, alignment = number("alignment");
  std::vector<size_t> plan(rounds, alignment);
  if (size_t before = number("before", 0)) plan.insert(plan.begin(), before);
  Sizes sizes;
  auto start = Clock::now();
  run_threads(threads, [&](size_t index) {
    Random random(index);
    std::vector<void*> objects(share);
    for (size_t step : plan) {
      for (void*& object : objects) {
        if (posix_memalign(&object, step, sizes.pick(random)) != 0) object = nullptr;
        *checked(object) = 1;
      }
      for (void* object : objects) std::free(object);
    }
  });
  report("call_time", 1e3 * seconds_since(start));
}

// Grows a filled object `from` MiB `to` MiB. Its site has a second one, which may be in the way.
void regrow() {
  size_t from = number("from") * kMiB, to = number("to") * kMiB;
  std::vector<char*> objects(1 + number("neighbours", 1));
  for (char*& object : objects) object = checked(allocate_at(0, from));
  touch(objects[0], from, kPage);
  auto start = Clock::now();
  const char* grown = checked(std::realloc(objects[0], to));
  report("call_time", 1e3 * seconds_since(start));
  for (size_t offset = 0; offset < from; offset += kPage)
    if (grown[offset] != 1) errx(EXIT_FAILURE, "realloc lost the byte at %zu", offset);
}
