// DEFINE: %{other} = %S/../inputs/other_file.c
// DEFINE: %{cc} = %cc -fplugin-arg-cling-wrapper=other_wrapper -ffunction-sections -Wl,--icf=all
// RUN: %{cc} -O0 %s %{other} %link -o %t && %t
// RUN: %{cc} -O2 %s %{other} %link -o %t && %t
// RUN: %{cc} -O2 -fno-omit-frame-pointer %s %{other} %link -o %t && %t
// RUN: %{cc} -O2 -flto %s %{other} %link -o %t && %t
// RUN: %{cc} -O2 -flto=thin %s %{other} %link -o %t && %t
// RUN: %{cc} -O2 -fno-pic -no-pie %s %{other} %link -o %t && %t
// RUN: %{cc} -O2 -fuse-ld=lld %s %{other} %link_static -o %t && %t
// RUN: %cc -O2 -shared -fPIC %{other} %link -o %t.so
// RUN: %{cc} -O2 %s %t.so %link -o %t && %t
//
// A library built without the plugin shares the heap, and is pooled by unwinding.
// RUN: %plain_cc -O1 -fno-optimize-sibling-calls -shared -fPIC %{other} -o %t.so
// RUN: %{cc} -O2 -DPLAIN_LIBRARY %s %t.so %link -o %t && %t
#include "../inputs/node.h"
#include "../inputs/pools.h"

struct Twin {
  struct Twin* next;
  long key;
};
struct Private {
  void (*callback)(void);
  long argument;
};

void* other_node(int which);
void* other_private(int which);
void* other_wrapper(size_t size);

static volatile size_t sixteen = 16;

// The optimiser makes jumps of these, and the linker would fold them.
void* node(int which) { return malloc(sizeof(struct Node)); }
void* node_again(int which) { return calloc(1, sizeof(struct Node)); }
void* node_by_realloc(int which) { return realloc(NULL, sizeof(struct Node)); }
void* twin(int which) { return malloc(sizeof(struct Twin)); }
void* own_private(int which) { return malloc(sizeof(struct Private)); }
void* bytes(int which) { return malloc(16); }
void* more_bytes(int which) { return malloc(16); }

// The optimiser would merge each pair of calls.
void* merged(int which) {
  return which ? malloc(sizeof(struct Node)) : malloc(sizeof(struct Twin));
}
#define EITHER(call) (which ? (call) : (call))
void* merged_bytes(int which) { return EITHER(malloc(16)); }  // NOLINT: alike on purpose.

static void* inlined_wrapper(size_t size) { return malloc(size); }
__attribute__((noinline)) static void* word_wrapper(size_t words) {
  return malloc(words * sizeof(long));
}
__attribute__((noinline)) static void* fixed_wrapper(void) { return malloc(16); }
__attribute__((noinline)) static void* parameter_wrapper(void** result, size_t size) {
  *result = malloc(size);
  return result;
}
static void* by_parameter(void) __attribute__((always_inline));
static void* by_parameter(void) {
  void* object = NULL;
  parameter_wrapper(&object, sixteen);
  return object;
}

// Two callers with identical code, and one that calls twice.
#define CALLERS(name, call)                       \
  void* name##_first(int which) { return call; }  \
  void* name##_second(int which) { return call; } \
  void* name##_merged(int which) { return EITHER(call); }

// NOLINTBEGIN: alike on purpose.
CALLERS(inlined, inlined_wrapper(16))
CALLERS(word, word_wrapper(sixteen / 8))
CALLERS(fixed, fixed_wrapper())
CALLERS(parameter, by_parameter())
CALLERS(named, other_wrapper(16))
// NOLINTEND

#define EXPECT_DISTINCT_CALLERS(name)               \
  EXPECT(share_pool(name##_first, name##_first));   \
  EXPECT(!share_pool(name##_first, name##_second)); \
  EXPECT(!share_pool(name##_merged, name##_merged))

int main(void) {
  EXPECT(share_pool(node, node_again));
  EXPECT(share_pool(node, node_by_realloc));
  EXPECT(!share_pool(node, twin));
  EXPECT(!share_pool(node, bytes));
  EXPECT(!share_pool(bytes, more_bytes));
  EXPECT(!share_pool(merged, merged));
  EXPECT(!share_pool(merged_bytes, merged_bytes));

#ifdef PLAIN_LIBRARY
  EXPECT(!share_pool(node, other_node));
#else
  EXPECT(share_pool(node, other_node));
#endif
  EXPECT(!share_pool(own_private, other_private));

  EXPECT_DISTINCT_CALLERS(inlined);
  EXPECT_DISTINCT_CALLERS(word);
  EXPECT_DISTINCT_CALLERS(fixed);
  EXPECT_DISTINCT_CALLERS(parameter);
  EXPECT_DISTINCT_CALLERS(named);
  return 0;
}
