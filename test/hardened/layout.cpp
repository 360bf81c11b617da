// The next address is hard to guess, and a freed one does not come back soon.
#include <algorithm>
#include <array>
#include <atomic>
#include <latch>
#include <thread>
#include <vector>

#include "hardened/support.h"

namespace {

struct Expectation {
  size_t size;
  size_t choices;
  size_t delay;
};

constexpr Expectation kExpectations[] = {
    {24, 16, 256}, {100, 16, 256}, {500, 8, 256}, {4000, 4, 64}, {50'000, 4, 16}, {500'000, 4, 16},
};

void warm_up(size_t size, size_t count) {
  while (count-- > 0) free(allocate(size));
}

// Every child starts from the same heap, so this also needs new choices after each fork.
void expect_choices(size_t wanted_size, size_t least) {
  constexpr size_t kSamplesPerChoice = 24;
  static char** samples;
  static size_t size, index;
  size = wanted_size;
  const std::span all(static_cast<char**>(shared_memory(least * kSamplesPerChoice * 8)),
                      least * kSamplesPerChoice);
  samples = all.data();
  for (index = 0; index < all.size(); ++index) in_child([] { samples[index] = allocate(size); });
  for (char* sample : all) {
    const auto count = static_cast<size_t>(std::ranges::count(all, sample));
    CHECK(count < 3 * kSamplesPerChoice, "one address of %zu bytes came %zu times", size, count);
  }
  std::ranges::sort(all);
  const auto distinct = static_cast<size_t>(std::unique(all.begin(), all.end()) - all.begin());
  CHECK(distinct >= least, "%zu bytes had %zu addresses", size, distinct);
}

}  // namespace

CASE(next_address_is_any_of_several) {
  for (const Expectation& expected : kExpectations) {
    // The site's first size has slots of its own.
    allocate(1), allocate(expected.size);
    expect_choices(expected.size, expected.choices);
  }
}

CASE(new_range_without_candidates_starts_at_random) {
  allocate(64 * MIB), allocate(1);
  expect_choices(2 * MIB, 8);
}

CASE(busy_site_has_five_bits_up_to_512_bytes) {
  for (const size_t size : Sizes{24, 100, 512}) {
    warm_up(size, 200);
    expect_choices(size, 40);
  }
}

// Hundreds of other sites have used up what the process keeps for nothing.
CASE(busy_site_has_five_bits_in_a_crowd) {
  static std::atomic<bool> is_done = false;
  for (int count = 0; count < 40; ++count) {
    static std::atomic<int> ready = 0;
    std::thread([] {
      for (size_t size = 16; size <= 512; size += 16) warm_up(size, 300);
      ++ready;
      is_done.wait(false);
    }).detach();
    while (ready <= count) std::this_thread::yield();
  }
  std::thread([] {
    warm_up(200, 300'000);
    expect_choices(200, 40);
  }).join();
}

CASE(freed_address_waits_for_later_frees) {
  static char* history[5000];
  for (const Expectation& expected : kExpectations) {
    size_t reuses = 0;
    for (size_t step = 0; step < COUNT(history); ++step) {
      free(history[step] = allocate(expected.size));
      const char* const* now = history + step;
      const char* const* recent = now - std::min(step, expected.delay);
      CHECK(std::find(recent, now, *now) == now, "%zu bytes came back too soon", expected.size);
      reuses += std::find<const char* const*>(history, recent, *now) != recent ? 1 : 0;
    }
    CHECK(reuses > COUNT(history) / 2, "%zu bytes were reused %zu times", expected.size, reuses);
  }
}

CASE(delay_of_small_objects_holds_among_many_threads) {
  static std::latch all_have_heaps(100);
  std::vector<std::jthread> threads;
  for (int count = 0; count < 100; ++count) {
    threads.emplace_back([] {
      free(allocate(1));
      all_have_heaps.arrive_and_wait();
      std::array<char*, 257> recent{};
      for (size_t step = 0; step < 2000; ++step) {
        char* object = allocate(64);
        CHECK(std::ranges::count(recent, object) == 0, "an address came back too soon");
        free(recent[step % recent.size()] = object);
        recent[(step + 1) % recent.size()] = nullptr;
      }
    });
  }
}

CASE(delay_holds_for_a_free_by_another_thread) {
  char* victim = allocate(40);
  std::thread(free, victim).join();
  for (int step = 0; step < 10'000; ++step) {
    char* object = allocate(40);
    CHECK(object != victim, "the address came back");
    free(object);
  }
}

CASE(larger_frees_and_absurd_requests_do_not_end_a_delay) {
  char* victim = allocate(40);
  free(victim);
  for (int step = 0; step < 100; ++step) free(allocate(100'000)), free(allocate(MIB));
  CHECK(hide(malloc(hide_size(SIZE_MAX / 2))) == nullptr, "setup: an absurd request succeeded");
  for (int step = 0; step < 10'000; ++step) CHECK(allocate(40) != victim, "the address came back");
}

CASE(second_free_during_the_delay_is_reported) {
  for (const size_t size : Sizes{40, 100'000, MIB}) {
    char* victim = allocate(size);
    free(victim);
    for (int step = 0; step < 8; ++step) allocate(size);
    const char* report = expect_report("cling: double-free: ", [=] { free(hide(victim)); });
    expect_in(report, "%zu-byte object at %p", size, static_cast<void*>(victim));
  }
}
