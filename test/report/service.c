// Lives until its input ends, and does what each letter of that says. The tests find lines by their
// comments.

#include <malloc.h>
#include <obstack.h>
#include <stdlib.h>
#include <unistd.h>

#define OUT_OF_LINE __attribute__((noinline))
// NOLINTBEGIN(readability-identifier-naming)
#define obstack_chunk_alloc malloc
#define obstack_chunk_free free
// NOLINTEND(readability-identifier-naming)

static void* volatile kept;
static void* cache[1000];

OUT_OF_LINE static void leak_session(void) {
  kept = malloc(96);  // session
}

OUT_OF_LINE static void leak_buffer(void) {
  kept = malloc(4096);  // buffer
}

OUT_OF_LINE static void refresh(int entry) {
  free(cache[entry]);
  cache[entry] = malloc(64);  // cache
}

// Too deep for a chain to reach the callers.
// NOLINTNEXTLINE(misc-no-recursion)
OUT_OF_LINE static void* deep_wrapper(size_t size, int depth) {
  void* object = depth == 0 ? malloc(size) : deep_wrapper(size, depth - 1);
  if (!object) exit(depth);
  return object;
}

int main(void) {
  struct obstack stack = {0};
  for (char letter = 0; read(STDIN_FILENO, &letter, 1) == 1;) {
    if (letter == 'o') obstack_init(&stack);
    for (int i = 0; i < 1000; ++i) {
      if (letter == 's') leak_session();
      if (letter == 'b' && i < 100) leak_buffer();
      if (letter == 'c') refresh(i);
      if (letter == 'w') kept = deep_wrapper(16 + 16 * (size_t)(i % 5), letter);
      if (letter == 'o') kept = obstack_alloc(&stack, 200);
    }
    if (letter == 't') refresh(0), malloc_trim(0);
    if (write(STDOUT_FILENO, &letter, 1) != 1) return 1;
  }
  return 0;
}
