// What the detect mode promises about memory, addresses and scale, as cases like those of
// test/cases.
#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <utility>

#include "cling.h"
#include "process_facts.h"
#include "support/case.h"

namespace {

constexpr size_t kPage = 4 * KIB;

// An address that no scan takes for a pointer.
struct Hidden {
  explicit Hidden(const void* pointer = nullptr) : bits(~reinterpret_cast<uintptr_t>(pointer)) {}
  OPAQUE bool is_readable() const { return can_read(reinterpret_cast<void*>(~bits)); }
  uintptr_t bits;
};

OPAQUE void clear_stack() {
  char below[64 * KIB];
  explicit_bzero(below, sizeof below);
}

// Frees an object, and leaves in `holder` the only pointer to it.
OPAQUE Hidden free_and_keep(char** holder, size_t size, size_t offset) {
  char* object = static_cast<char*>(must(malloc(size)));
  *holder = object + offset;
  const Hidden hidden(object);
  free(object);
  return hidden;
}

// A stray word may pin a few of them.
constexpr size_t kHeld = 16;

void expect_held_by(char** holders, size_t size, size_t offset) {
  std::array<Hidden, kHeld> objects;
  for (size_t i = 0; i < kHeld; i++) objects[i] = free_and_keep(holders + i, size, offset);
  clear_stack();
  cling_collect();
  for (const Hidden object : objects)
    CHECK(!object.is_readable(), "%zu bytes came back despite a pointer at %zu", size, offset);
  explicit_bzero(holders, kHeld * sizeof(char*));
  clear_stack();
  // This also shows that the first scan did not take them.
  CHECK(cling_collect() >= kHeld / 2 * std::max(size, kPage), "%zu bytes stay revoked", size);
}

void expect_held_by(char** holders) {
  for (const size_t size : {size_t{48}, kPage, 2 * kPage, 128 * KIB})
    for (const size_t offset : {size_t{0}, size / 2, size}) expect_held_by(holders, size, offset);
}

// Its return addresses spell `path`, so that each path gives a stack of its own.
OPAQUE void churn_along(unsigned path, unsigned depth) {
  if (depth == 0) return free(must(malloc(16 + path % 200)));
  switch (path % 4) {
    case 0:
      churn_along(path / 4, depth - 1);
      DISTINCT(0);
      break;
    case 1:
      churn_along(path / 4, depth - 1);
      DISTINCT(1);
      break;
    case 2:
      churn_along(path / 4, depth - 1);
      DISTINCT(2);
      break;
    default:
      churn_along(path / 4, depth - 1);
      DISTINCT(3);
  }
}

struct Node {
  Node* next;
  size_t number;
};

Node* make_list(size_t count, size_t size) {
  Node* list = nullptr;
  for (size_t number = 0; number < count; number++)
    list = new (must(malloc(size))) Node{list, number};
  return list;
}

}  // namespace

CASE(global_holds_address) {
  static std::array<char*, kHeld> global;
  expect_held_by(global.data());
}

CASE(small_object_holds_address) { expect_held_by(static_cast<char**>(must(malloc(200))) + 1); }

CASE(large_object_holds_address) { expect_held_by(static_cast<char**>(must(malloc(MIB))) + 9999); }

CASE(own_mapping_holds_address) {
  void* page = mmap(nullptr, kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  expect_held_by(static_cast<char**>(page));
}

CASE(freed_object_holds_no_address) {
  // The others keep the holder's physical page in use.
  std::array<char**, 64> holders{};
  for (char**& holder : holders) holder = static_cast<char**>(must(malloc(200)));
  for (size_t i = 0; i < kHeld; i++) free_and_keep(holders[0] + i, MIB, 0);
  free(std::exchange(holders[0], nullptr));
  clear_stack();
  CHECK(cling_collect() >= kHeld / 2 * MIB, "a dead object's pointers kept others' addresses");
}

CASE(objects_never_share_a_page) {
  static std::array<uintptr_t, 20'000> pages;
  uint64_t random = 1;
  for (uintptr_t& page : pages)
    page = reinterpret_cast<uintptr_t>(must(malloc(random_size(&random, 12)))) / kPage;
  std::ranges::sort(pages);
  CHECK(std::ranges::adjacent_find(pages) == pages.end(), "two objects are on one page");
}

CASE(churn_stays_bounded) {
  constexpr unsigned kRound = 40'000;
  Usage warm{};
  for (unsigned round = 0; round < 8; round++) {
    for (unsigned i = 0; i < kRound; i++) churn_along((round * kRound + i) * 2654435761U, 12);
    if (round == 2) warm = usage();
  }
  // With no reclaiming, these would be 780 MiB, 1.5 MiB, 55 MiB and 12,000.
  const Usage now = usage();
  CHECK(now.addresses < warm.addresses + 100 * MIB, "addresses grew to %zu", now.addresses);
  CHECK(now.page_tables < warm.page_tables + MIB / 2, "page tables grew to %zu", now.page_tables);
  CHECK(now.memory < warm.memory + 8 * MIB, "memory grew to %zu", now.memory);
  CHECK(now.mappings < warm.mappings + 1000, "mappings grew to %zu", now.mappings);
}

CASE(five_million_live_objects) {
  constexpr size_t kCount = 5'000'000;
  Node* list = make_list(kCount, sizeof(Node));
  const Usage now = usage();
  CHECK(now.mappings < 65'530 / 4, "they take %zu mappings", now.mappings);
  CHECK(now.memory + now.page_tables < kCount * 64, "they take %zu MiB", now.memory / MIB);
  size_t expected = kCount;
  for (const Node* node = list; node != nullptr; node = node->next)
    CHECK(node->number == --expected, "object %zu was damaged", expected);
  free(hide(list));
  CHECK(!can_read(list), "the last object is not checked");
}

CASE(freed_memory_returns) {
  const Usage before = usage();
  Node* list = make_list(40'000, KIB);
  CHECK(usage().memory > before.memory + 32 * MIB, "setup: the list takes no memory");
  while (list != nullptr) free(std::exchange(list, list->next));
  malloc_trim(0);
  const Usage now = usage();
  CHECK(now.memory < before.memory + 8 * MIB, "%zu MiB remain", now.memory / MIB);
  CHECK(now.mappings < before.mappings + 50, "%zu mappings remain", now.mappings);
}

CASE(threads_trade_objects_across_scans) {
  static std::array<std::atomic<size_t*>, 1024> table;
  std::array<std::jthread, 4> threads;
  for (uint64_t seed = 0; std::jthread & thread : threads)
    thread = std::jthread([random = ++seed]() mutable {
      for (int step = 0; step < 15'000; step++) {
        const size_t size = 8 + random_size(&random, 13);
        auto* fresh = static_cast<size_t*>(must(malloc(size)));
        *fresh = size;
        paint(fresh + 1, size - 8, size);
        size_t* old = table[next_random(&random) % table.size()].exchange(fresh);
        if (old == nullptr) continue;
        CHECK(is_painted(old + 1, *old - 8, *old), "an object of %zu bytes was damaged", *old);
        free(hide(old));
        CHECK(!can_read(old), "a freed object is readable");
      }
    });
}
