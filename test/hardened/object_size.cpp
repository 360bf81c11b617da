// malloc_object_size, in whichever mode.
#include <dlfcn.h>
#include <malloc.h>

#include "hardened/support.h"

namespace {

size_t object_size(const void* pointer) {
  void* function = dlsym(RTLD_DEFAULT, "malloc_object_size");
  CHECK(function != nullptr, "there is no malloc_object_size");
  return reinterpret_cast<size_t (*)(const void*)>(function)(pointer);
}

}  // namespace

CASE(object_size_is_the_rest_of_the_usable_size) {
  // A site's first objects may lie apart from its later ones.
  for (int round = 0; round < 100; ++round) {
    for (const size_t size : Sizes{1, 100, 5000, 100'000, 3 * MIB}) {
      char* object = allocate(size);
      const size_t usable = malloc_usable_size(object);
      for (const size_t offset : {size_t{0}, size / 3, size - 1}) {
        CHECK(object_size(object + offset) == usable - offset, "%zu into %zu bytes gave %zu",
              offset, size, object_size(object + offset));
      }
      free(object);
    }
  }
}

CASE(object_size_knows_what_is_not_on_the_heap) {
  static int global;
  const int local = 0;
  CHECK(object_size(&global) == SIZE_MAX && object_size(&local) == SIZE_MAX &&
            object_size(shared_memory(1)) == SIZE_MAX,
        "other memory has a size");
  CHECK(object_size(nullptr) == 0, "null has a size");
}
