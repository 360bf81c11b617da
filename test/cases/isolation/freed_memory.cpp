// Freed memory holds no allocator state.
#include <cstring>

#include "isolation/waves.h"

// With a stride of 2 the freed objects have live neighbours; with 1, whole blocks fall empty.
template <class Visit>
static void visit_freed_objects(Site site, Visit visit) {
  for (size_t size : {size_t{16}, size_t{48}, size_t{1000}, 20 * KIB, MIB})
    for (size_t turn = 0; turn < hide_size(4); turn++) {
      size_t count = wave_length(size), stride = 2 - turn % 2;
      site.fill(objects, count, size);
      for (size_t i = 0; i < count; i++) paint(must(objects[i]), size, i);
      for (size_t i = 0; i < count; i++)
        CHECK(is_painted(objects[i], size, i), "live objects of %zu bytes overlap", size);
      for (size_t i = 0; i < count; i += stride) free(objects[i]);
      for (size_t i = 0; i < count; i += stride) visit(objects[i], size, i);
      for (size_t i = 1; stride == 2 && i < count; i += 2) {
        CHECK(is_painted(objects[i], size, i), "a live neighbour was damaged");
        free(objects[i]);
      }
    }
}

static void scribble(void* p, size_t size, size_t) { memset(hide(p), 0xa5, size); }

CASE(freed_bytes_are_unchanged_or_zero) {
  visit_freed_objects(SITE(malloc(size)), [](void* p, size_t size, size_t seed) {
    static uint64_t original[MIB / 8];
    paint(original, size, seed);
    const volatile uint64_t* words = static_cast<uint64_t*>(p);
    for (size_t i = 0; i < size / 8; i++) {
      uint64_t word = words[i];
      CHECK(word == original[i] || word == 0, "freed %zu bytes hold %#zx at +%zu", size, word,
            8 * i);
    }
  });
}

CASE(scribbling_on_freed_objects) { visit_freed_objects(SITE(malloc(size)), scribble); }

CASE(scribbling_does_not_reach_calloc) {
  Fill checked_calloc = [](void** out, size_t count, size_t size) {
    for (size_t i = 0; i < count; i++)
      CHECK(is_zero(out[i] = must(calloc(1, size)), size), "calloc of %zu bytes is dirty", size);
  };
  visit_freed_objects({checked_calloc}, scribble);
}
