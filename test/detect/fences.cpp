// Which objects detect places against a guard page, and what that and the patterns cost.
#include <sys/mman.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "cling.h"
#include "process_facts.h"
#include "support/case.h"

namespace {

constexpr size_t kSize = 48;

// An aliased object never ends its page.
bool is_fenced(const void* object) {
  const char* end = static_cast<const char*>(object) + kSize;
  return reinterpret_cast<uintptr_t>(end) % getpagesize() == 0 && !can_read(end);
}

cling_pool numbered_pool(int number) {
  std::array<char, 16> name{};
  snprintf(name.data(), name.size(), "%d", number);
  return cling_pool_named(name.data());
}

}  // namespace

CASE(first_objects_and_a_sample_are_fenced) {
  const cling_pool pool = numbered_pool(0);
  int fenced = 0;
  for (int i = 0; i < 32 + 25'600; i++) {
    void* object = must(cling_pool_malloc(pool, kSize));
    CHECK(i >= 32 || is_fenced(object), "object %d has no fence", i);
    fenced += i >= 32 && is_fenced(object) ? 1 : 0;
    free(object);
  }
  // The count has a standard deviation of 10.
  CHECK(fenced > 30 && fenced < 180, "%d later objects were fenced", fenced);
}

CASE(fences_keep_to_their_budget) {
  const Usage before = usage();
  for (int site = 0; site < 1000; site++) {
    const cling_pool pool = numbered_pool(site);
    for (int i = 0; i < 32; i++) paint(must(cling_pool_malloc(pool, kSize)), kSize, 1);
  }
  const Usage now = usage();
  CHECK(now.memory < before.memory + 48 * MIB, "memory grew to %zu MiB", now.memory / MIB);
  CHECK(is_fenced(cling_pool_malloc(numbered_pool(-1), kSize)), "a late site has no fence");
}

CASE(huge_object_stays_untouched) {
  const Usage before = usage();
  void* object = must(realloc(must(malloc(512 * MIB)), 1024 * MIB));
  CHECK(usage().memory < before.memory + 16 * MIB, "it takes %zu MiB", usage().memory / MIB);
  free(object);
}

CASE(protected_object_is_not_read) {
  const size_t size = getpagesize() + 100;
  for (const bool is_freed : {false, true}) {
    void* object = must(valloc(size));
    CHECK(mprotect(object, size, PROT_NONE) == 0, "setup: mprotect failed");
    if (is_freed) free(object);
  }
}
