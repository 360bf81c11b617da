// What unwinding keeps apart stays apart with the plugin, unless it is of one real struct type.
// RUN: %cc -O0 %s %link -o %t && %t
// RUN: %cc -O2 %s %link -o %t && %t
// RUN: %cc -O2 -fno-omit-frame-pointer %s %link -o %t && %t
// RUN: %cc -O2 -flto -fno-pic -no-pie %s %link -o %t && %t
#include <stddef.h>
#include <stdint.h>

#include "../inputs/pools.h"

#define NOINLINE __attribute__((noinline))

typedef uint64_t Hash;
enum Colour { kRed };
typedef float Vector __attribute__((vector_size(16)));
union Word {
  void (*callback)(void);
  uint64_t number;
};
struct Boxed {
  union Word word;
};
struct Buffer {
  _Alignas(16) char bytes[48];
};
struct Header {
  size_t size;
  char payload[];
};
struct Unit {
  struct Unit* next;
  size_t size;
};

static volatile size_t four = 4;
static void* volatile kept;

// The result goes through memory, so that unwinding ends in these functions.
#define SITES(name, first, second)                               \
  void* name##_first(int which) { return kept = (first), kept; } \
  void* name##_second(int which) { return kept = (second), kept; }
#define ALIKE(name, call) SITES(name, call, call)

SITES(words, malloc(four * sizeof(uintptr_t)), malloc(four * sizeof(uint64_t)))
SITES(fixed_words, malloc(4 * sizeof(uintptr_t)), malloc(sizeof(uint64_t[4])))
SITES(aliases, calloc(four, sizeof(Hash)), realloc(NULL, four * sizeof(size_t)))
ALIKE(single, malloc(sizeof(long)))
ALIKE(cast, (double*)malloc(8))
ALIKE(colours, calloc(four, sizeof(enum Colour)))
ALIKE(vectors, malloc(four * sizeof(Vector)))
ALIKE(pointers, malloc(four * sizeof(void*)))
ALIKE(strings, malloc(four * sizeof(char*)))
ALIKE(links, malloc(four * sizeof(struct Unit*)))
ALIKE(aligned, malloc(four * sizeof(max_align_t)))
ALIKE(unions, malloc(sizeof(union Word)))
ALIKE(boxed, malloc(sizeof(struct Boxed)))
ALIKE(buffers, malloc(sizeof(struct Buffer)))
ALIKE(headers, malloc(four * sizeof(struct Header)))

// From here on, only the callers differ.
NOINLINE uint64_t* make_words(size_t count) { return malloc(count * sizeof(uint64_t)); }
ALIKE(returned, make_words(four))

NOINLINE void get_words(uint64_t** words, size_t count) { *words = calloc(count, sizeof **words); }
static uint64_t* got;
ALIKE(passed, (get_words(&got, four), got))

NOINLINE struct Unit* make_units(size_t bytes) {
  const size_t units = (bytes + sizeof(struct Unit) - 1) / sizeof(struct Unit) + 1;
  return malloc(units * sizeof(struct Unit));
}
ALIKE(units, make_units(four))

__attribute__((always_inline)) static inline void keep_words(void) { kept = malloc(sizeof(Hash)); }
ALIKE(inlined, (keep_words(), kept))
__attribute__((always_inline)) static inline void keep_bytes(void) { kept = malloc(40); }
ALIKE(inlined_bytes, (keep_bytes(), kept))

// Without the plugin the optimiser makes jumps of these calls, and so their frames do not exist.
NOINLINE void* xmalloc(size_t size) { return kept = malloc(size); }
NOINLINE uint64_t* jump_to_malloc(void) { return malloc(4 * sizeof(uint64_t)); }
ALIKE(jumped, jump_to_malloc())
NOINLINE uint64_t* jump_to_wrapper(void) { return xmalloc(4 * sizeof(uint64_t)); }
ALIKE(jumped_to_wrapper, jump_to_wrapper())
NOINLINE void jump_with_parameter(uint64_t** words, size_t count) { get_words(words, count); }
ALIKE(jumped_with_parameter, (jump_with_parameter(&got, four), got))
NOINLINE uint64_t* jump_twice(size_t count) { return make_words(count); }
NOINLINE void keep_after_jumps(size_t count) { kept = jump_twice(count); }
ALIKE(jumped_twice, (keep_after_jumps(four), kept))

// Types that differ only in where they are declared.
void* unnamed(int which) {
  struct {
    long field;
  }* one;
  struct {
    long field;
  }* other;
  return which ? malloc(sizeof *one) : malloc(sizeof *other);
}
void* scoped(int which) {
  if (which) {
    struct Local {
      long field;
    };
    return malloc(sizeof(struct Local));
  }
  struct Local {
    long field;
  };
  return malloc(sizeof(struct Local));
}

#define EXPECT_SITES_APART(name)                  \
  EXPECT(share_pool(name##_first, name##_first)); \
  EXPECT_APART(name##_first, name##_second)

int main(void) {
  EXPECT_SITES_APART(words);
  EXPECT_SITES_APART(fixed_words);
  EXPECT_SITES_APART(aliases);
  EXPECT_SITES_APART(single);
  EXPECT_SITES_APART(cast);
  EXPECT_SITES_APART(colours);
  EXPECT_SITES_APART(vectors);
  EXPECT_SITES_APART(pointers);
  EXPECT_SITES_APART(strings);
  EXPECT_SITES_APART(links);
  EXPECT_SITES_APART(aligned);
  EXPECT_SITES_APART(unions);
  EXPECT_SITES_APART(boxed);
  EXPECT_SITES_APART(buffers);
  EXPECT_SITES_APART(headers);
  EXPECT_SITES_APART(returned);
  EXPECT_SITES_APART(passed);
  EXPECT_SITES_APART(units);
  EXPECT_SITES_APART(inlined);
  EXPECT_SITES_APART(inlined_bytes);
#ifdef __OPTIMIZE__
  EXPECT_SITES_APART(jumped);
  EXPECT_SITES_APART(jumped_to_wrapper);
  EXPECT_SITES_APART(jumped_with_parameter);
  EXPECT_SITES_APART(jumped_twice);
#endif
  EXPECT_APART(unnamed, unnamed);
  EXPECT_APART(scoped, scoped);
  return failures;
}
