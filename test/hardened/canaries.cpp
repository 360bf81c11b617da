// A write just past an object is reported when it, or a neighbour, is freed.
#include <malloc.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstring>
#include <thread>

#include "hardened/support.h"

namespace {

constexpr const char* kOverflow = "cling: heap-overflow: ";

// Every small size, and both sides of every edge between two size classes.
void for_each_size(cling::Callback<void(size_t)> visit) {
  for (size_t size = 1; size < 256; ++size) visit(size);
  for (size_t power = 256; power < MIB; power *= 2)
    for (size_t edge = power; edge < 2 * power; edge += power / 8)
      for (const size_t size : {edge - 1, edge, edge + 1}) visit(size);
}

// The object is made in the child, where `prepare` must not be stopped.
void expect_overflow(size_t size, char value, cling::Callback<char*()> prepare,
                     cling::Callback<void(char*)> end) {
  static auto* const overflowed = static_cast<char**>(shared_memory(sizeof(char*)));
  *overflowed = nullptr;
  const char* report = expect_report(kOverflow, [&] {
    char* object = prepare();
    memset(object, value, size);
    *overflowed = object;
    write_byte(object + size, value);
    end(object);
  });
  expect_in(report, "%p, 0 bytes after the %zu-byte object at %p\n",
            static_cast<void*>(*overflowed + size), size, static_cast<void*>(*overflowed));
}

constexpr auto kFree = [](char* object) { free(object); };

char* resized(char* object, size_t size) { return static_cast<char*>(must(realloc(object, size))); }

}  // namespace

CASE(nul_past_any_size_is_reported_at_free) {
  // So that each child need not learn the site.
  free(allocate(1));
  for_each_size(
      [](size_t size) { expect_overflow(size, '\0', [size] { return allocate(size); }, kFree); });
}

CASE(every_byte_but_the_mark_is_reported) {
  for (int value = 0; value < 256; ++value) {
    if (value != 0xf7)
      expect_overflow(23, static_cast<char>(value), [] { return allocate(23); }, kFree);
  }
}

CASE(overflow_that_knows_the_mark_is_reported) {
  for (const size_t size : Sizes{7, 8, 23, 1000, 100'000, kBig + 9}) {
    expect_report(kOverflow, [size] {
      char* object = allocate(size);
      constexpr char kGuess[] = "\xf7\0guess";
      memcpy(hide(object + size), kGuess, sizeof kGuess);
      free(object);
    });
  }
}

CASE(string_without_an_end_shows_nothing_secret) {
  for_each_size([](size_t size) {
    // Its guard page stops the read.
    if (size >= kBig && -size % kPage < 2) return;
    auto* text = static_cast<char*>(memset(allocate(size), 'x', size));
    CHECK(strlen(text) == size + 1 && text[size] == '\xf7', "%zu bytes read as %zu", size,
          strlen(text));
    free(text);
  });
}

CASE(overflow_is_reported_at_realloc) {
  for (const size_t size : Sizes{1, 24, 32, 1000, 20'000, 100'000, kBig + 5})
    for (const size_t new_size : {size / 8, size - 1, size, size + 1, size * 8})
      expect_overflow(
          size, '\0', [size] { return allocate(size); },
          [new_size](char* object) { hide(realloc(object, new_size)); });
}

CASE(canary_follows_realloc) {
  const Sizes sizes = {1, 20, 23, 30, 1000, 1010, 40'000, 40'003, kBig - 1, kBig, kBig + 9};
  for (const size_t before : sizes)
    for (const size_t after : sizes)
      expect_overflow(after, '\0', [=] { return resized(allocate(before), after); }, kFree);
}

CASE(every_allocation_function_adds_a_canary) {
  for (const size_t size : Sizes{40, 4096, 100'000}) {
    expect_overflow(size, 'x', [=] { return static_cast<char*>(calloc(size, 1)); }, kFree);
    expect_overflow(size, 'x', [=] { return new char[size]; }, [](char* it) { delete[] it; });
    for (const size_t alignment : Sizes{64, kPage, MIB})
      expect_overflow(
          size, 'x', [=] { return static_cast<char*>(memalign(alignment, size)); }, kFree);
  }
}

CASE(usable_size_is_what_was_asked_for) {
  for_each_size([](size_t size) {
    char* object = allocate(size);
    CHECK(malloc_usable_size(object) == size, "malloc(%zu) has another usable size", size);
    object = resized(object, size + 3);
    CHECK(malloc_usable_size(object) == size + 3, "realloc to %zu has another one", size + 3);
    free(object);
  });
}

CASE(overflow_is_reported_when_a_neighbour_is_freed) {
  constexpr size_t kSize = 40, kStride = 48;
  static char* objects[2000];
  allocate_each(objects, kSize);
  std::ranges::sort(objects);
  // The buckets of a site are aligned to a page by now, so five in a row in a page share one.
  size_t middle = COUNT(objects) / 2;
  const auto page_of = [](char* object) { return reinterpret_cast<uintptr_t>(object) / kPage; };
  while (objects[middle + 2] != objects[middle - 2] + 4 * kStride ||
         page_of(objects[middle - 2]) != page_of(objects[middle + 2]))
    CHECK(++middle + 2 < COUNT(objects), "setup: no five objects are in a row");
  for (const size_t freed : {middle - 2, middle - 1, middle + 1, middle + 2})
    expect_overflow(
        kSize, '\0', [&] { return objects[middle]; }, [&](char*) { free(objects[freed]); });
}

CASE(canaries_differ_between_buckets_and_processes) {
  static auto* const seen = static_cast<uint64_t*>(shared_memory(4 * sizeof(uint64_t)));
  static size_t next = 0;
  for (; next < 4; next += 2) {
    in_child([] {
      memcpy(&seen[next], allocate(800) + 800, sizeof(uint64_t));
      memcpy(&seen[next + 1], allocate(80'000) + 80'000, sizeof(uint64_t));
    });
  }
  std::sort(seen, seen + 4);
  CHECK(std::adjacent_find(seen, seen + 4) == seen + 4, "a canary came twice");
}

CASE(no_canary_is_left_for_the_next_object) {
  char* object = allocate(33);
  CHECK(object[33] != 0, "setup: there is no canary");
  object = resized(object, 40);
  CHECK(is_zero(object + 33, 7), "realloc showed the canary");
  free(object);
  CHECK(is_zero(static_cast<char*>(hide(object)) + 40, 8), "free left the canary");
}

CASE(neighbours_in_other_threads_raise_no_false_alarm) {
  static std::atomic<char*> shared[8];
  const auto churn = [](uint64_t state) {
    for (int step = 0; step < 500'000; ++step) {
      const size_t size = 33 + next_random(&state) % 15;
      char* object = shared[next_random(&state) % COUNT(shared)].exchange(nullptr);
      if (object == nullptr || step % 3 == 0) {
        free(object);
        object = allocate(size);
      }
      object = static_cast<char*>(memset(resized(object, size), 'x', size));
      CHECK(malloc_usable_size(object) == size, "an object changed its size");
      free(shared[next_random(&state) % COUNT(shared)].exchange(object));
    }
  };
  const std::jthread first(churn, 1), second(churn, 2), third(churn, 3);
}

// The case above leaves the moment to chance. Here a tracer takes `free` one instruction at a time,
// and after half of them another thread resizes the neighbour, often back to a size that it had.
CASE(neighbour_may_change_between_any_two_instructions) {
  constexpr size_t kSizes[] = {33, 40}, kStride = 48;
  static char* objects[600];
  static std::atomic<char*> neighbour;
  allocate_each(objects, kSizes[0]);
  free(allocate(kSizes[0]));
  std::ranges::sort(objects);
  neighbour = objects[0];
  int line[2];
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, line) == 0, "setup: cannot make sockets");

  const pid_t child = fork();
  if (child == 0) {
    std::thread([&] {
      for (char turn = 0; read(line[1], &turn, 1) == 1;) {
        char* object = neighbour;
        const size_t size = kSizes[malloc_usable_size(object) == kSizes[0]];
        CHECK(resized(object, size) == object, "setup: the neighbour moved");
        CHECK(write(line[1], &turn, 1) == 1, "setup: cannot answer");
      }
    }).detach();
    CHECK(ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) == 0, "setup: ptrace is refused");
    raise(SIGSTOP);
    int pairs = 0;
    for (size_t index = 0; index + 1 < COUNT(objects) && pairs < 50; index += 2) {
      if (objects[index + 1] != objects[index] + kStride) continue;
      neighbour = objects[index + 1];
      free(objects[index]);
      ++pairs;
    }
    CHECK(pairs == 50, "setup: only %d objects have a neighbour", pairs);
    _exit(EXIT_SUCCESS);
  }

  close(line[1]);
  int status = 0;
  for (uint64_t random = 1; waitpid(child, &status, 0) == child && WIFSTOPPED(status);) {
    if (WSTOPSIG(status) != SIGSTOP && WSTOPSIG(status) != SIGTRAP) {
      kill(child, SIGKILL);
      fail("the child got signal %d", WSTOPSIG(status));
    }
    char turn = 0;
    if (WSTOPSIG(status) == SIGSTOP || next_random(&random) % 2 == 0)
      CHECK(write(line[0], &turn, 1) == 1 && read(line[0], &turn, 1) == 1, "setup: no answer");
    CHECK(ptrace(PTRACE_SINGLESTEP, child, nullptr, nullptr) == 0, "setup: cannot step");
  }
  CHECK(status == 0, "the child ended with status %#x", status);
}

CASE(program_may_protect_its_own_pages) {
  void* objects[64];
  for (void*& object : objects) object = must(valloc(100));
  for (size_t index = 0; index < COUNT(objects); index += 2)
    CHECK(mprotect(objects[index], kPage, PROT_NONE) == 0, "setup: mprotect failed");
  for (size_t index = 1; index < COUNT(objects); index += 2) free(objects[index]);
}
