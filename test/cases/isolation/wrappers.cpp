// Sites behind a wrapper stay apart. The wrapper_* cases run at both -O2 and -O0.
#include <alloca.h>

#include <cstring>

#include "isolation/waves.h"
#include "support/linked.h"

namespace {

// Each wrapper does something after its inner call, which is therefore not a tail call.

size_t wrapped_bytes, wrapped_calls;

OPAQUE void* xmalloc(size_t size) {
  void* p = malloc(size);
  if (!p) abort();
  return p;
}

OPAQUE void* counting_malloc(size_t size) {
  void* p = xmalloc(size);
  wrapped_bytes += size;
  return p;
}

OPAQUE void* array_malloc(size_t count, size_t size) {
  if (size > SIZE_MAX / count) return nullptr;
  void* p = counting_malloc(count * size);
  wrapped_calls++;
  return p;
}

OPAQUE void* zeroing_malloc(size_t size) {
  void* p = malloc(size);
  if (p) memset(p, 0, size);
  return p;
}

OPAQUE void* alloca_malloc(size_t size) {
  size_t length = 16 + wrapped_calls++ % 37 * 16;
  hide(memset(alloca(length), 0x5a, length));
  void* p = malloc(size);
  if (!p) abort();
  return p;
}

OPAQUE int malloc_into(void** out, size_t size) {
  *out = malloc(size);
  return *out ? 0 : -1;
}

OPAQUE void* xrealloc(void* old, size_t size) {
  void* p = realloc(old, size);
  if (!p) abort();
  return p;
}

}  // namespace

CASE(wrapper_seen_with_several_sizes) { EXPECT_APART_ONCE_WARM(xmalloc(size)); }
CASE(wrapper_same_size_from_first_call) {
  expect_apart(SITE(xmalloc(size)), SITE(xmalloc(size)), {64});
}
CASE(wrapper_nested_2) { EXPECT_APART_ONCE_WARM(counting_malloc(size)); }
CASE(wrapper_nested_3) { EXPECT_APART_ONCE_WARM(array_malloc(1, size)); }
CASE(wrapper_that_memsets) { EXPECT_APART_ONCE_WARM(zeroing_malloc(size)); }
CASE(wrapper_with_alloca) { EXPECT_APART_ONCE_WARM(alloca_malloc(size)); }
CASE(wrapper_with_out_parameter) {
  EXPECT_APART_ONCE_WARM(malloc_into(&out[i], size) ? nullptr : out[i]);
}
CASE(wrapper_of_realloc) { EXPECT_APART_ONCE_WARM(xrealloc(xrealloc(nullptr, 8), size)); }
CASE(stripped_library_wrapper) { EXPECT_APART_ONCE_WARM(linked_xmalloc(size)); }

CASE(reuses_own_through_wrappers) { expect_reuse(SITE(array_malloc(1, size)), 48); }
CASE(reuses_own_through_alloca_wrapper) { expect_reuse(SITE(alloca_malloc(size)), 48); }
