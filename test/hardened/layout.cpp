// The next address is hard to guess, and a freed one does not come back soon.
#include <algorithm>
#include <thread>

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

}  // namespace

// Every child starts from the same heap, so this also needs a new seed after each fork.
CASE(next_address_is_any_of_several) {
  constexpr size_t kSamplesPerChoice = 24;
  static auto* const samples = static_cast<char**>(shared_memory(16 * kSamplesPerChoice * 8));
  static size_t size, index;
  for (const Expectation& expected : kExpectations) {
    size = expected.size;
    // The site's first size has slots of its own.
    allocate(1), allocate(size);
    const std::span all(samples, expected.choices * kSamplesPerChoice);
    for (index = 0; index < all.size(); ++index) in_child([] { samples[index] = allocate(size); });
    for (char* sample : all) {
      const auto count = static_cast<size_t>(std::ranges::count(all, sample));
      CHECK(count < 3 * kSamplesPerChoice, "one address of %zu bytes came %zu times", size, count);
    }
    std::ranges::sort(all);
    const auto distinct = static_cast<size_t>(std::unique(all.begin(), all.end()) - all.begin());
    CHECK(distinct == expected.choices, "%zu bytes had %zu addresses", size, distinct);
  }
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
