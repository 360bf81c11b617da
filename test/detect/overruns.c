// Accesses some bytes in or around one object, whose address it prints.
//
//   overruns read|write SIZE FROM TO free|realloc|exit first|crowded|thinned|grown|aligned
//
// FROM and TO count from the object's start, and TO is left out. It goes down if TO is the lower.
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kCrowd = 6000 };

static char* crowd[kCrowd];
static size_t size;
static volatile char sink;

char* make_object(void) { return memset(malloc(size), 1, size); }

// Long past its site's first objects, with neighbours in its row and in the next.
static char* make_in_crowd(bool is_thinned) {
  for (size_t i = 0; i < kCrowd; i++) crowd[i] = make_object();
  for (size_t i = 1; is_thinned && i < kCrowd; i += 2) {
    free(crowd[i]);
    crowd[i] = NULL;
  }
  char* object = crowd[kCrowd / 2];
  crowd[kCrowd / 2] = NULL;
  return object;
}

static char* grow_in_steps(void) {
  char* object = malloc(1);
  for (size_t step = 1; step <= 100; step++) object = realloc(object, 1 + (size - 1) * step / 100);
  return object;
}

static char* make(const char* history) {
  if (strcmp(history, "first") == 0) return make_object();
  if (strcmp(history, "grown") == 0) return grow_in_steps();
  if (strcmp(history, "aligned") == 0) return aligned_alloc(4096, size);
  return make_in_crowd(strcmp(history, "thinned") == 0);
}

int main(int argc, char** argv) {
  if (argc != 7) return 2;
  const bool writes = strcmp(argv[1], "write") == 0;
  size = strtoul(argv[2], NULL, 10);
  const long from = strtol(argv[3], NULL, 10);
  const long to = strtol(argv[4], NULL, 10);
  static char* object;
  object = make(argv[6]);
  printf("%p\n", (void*)object);
  fflush(stdout);

  for (long at = from; at != to; at += from < to ? 1 : -1) {
    if (writes)
      object[at] = 'x';
    else
      sink = object[at];
  }

  if (strcmp(argv[5], "exit") == 0) return 0;
  // The innocent go first.
  for (size_t i = 0; i < kCrowd; i++) free(crowd[i]);
  if (strcmp(argv[5], "realloc") == 0)
    object = realloc(object, size + 1);
  else
    free(object);
  puts("done");
  return 0;
}
