// The detect mode on a kernel without guard regions.
#include <array>
#include <cstdlib>

#include "process_facts.h"
#include "support/case.h"

namespace {

std::array<void*, 100'000> objects;

}  // namespace

CASE(fallback_keeps_to_its_budgets) {
  for (void*& object : objects) object = paint(must(malloc(24)), 24, 1);
  CHECK(usage().memory < 160 * MIB, "the objects take %zu MiB", usage().memory / MIB);
  // Every other one, so that no two guards merge, and with a pointer to each left behind.
  for (size_t index = 0; index < objects.size(); index += 2) free(hide(objects[index]));
  CHECK(usage().mappings < 65'530 / 2, "there are %zu mappings", usage().mappings);
  CHECK(!can_read(objects[0]), "the first object is not checked");
  for (size_t index = 1; index < objects.size(); index += 2)
    CHECK(is_painted(objects[index], 24, 1), "object %zu was damaged", index);
}

CASE(fallback_checks_for_ever) {
  for (int i = 0; i < 40'000; i++) {
    void* object = must(malloc(24));
    free(hide(object));
    CHECK(!can_read(object), "object %d is not checked", i);
  }
}
