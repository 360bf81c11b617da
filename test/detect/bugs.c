// Shapes of use after free in C. `bugs NAME bug` commits one, and `bugs NAME twin` does the same
// work in the right order.
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cling.h"

struct Account {
  long number;
  long balance;
  struct Account* next;
};

static bool is_bug;
static size_t size = sizeof(struct Account);
static volatile long sink;

void* make_object(void) { return memset(malloc(size), 1, size); }
void free_object(void* object) { free(object); }
void read_byte(const char* byte) { sink = (unsigned char)*byte; }

// Runs `use` on a live object for the twin, and on a freed one for the bug.
#define USE_AND_FREE(object, use)     \
  do {                                \
    if (is_bug) free_object(object);  \
    use;                              \
    if (!is_bug) free_object(object); \
  } while (0)

static void read_field(void) {
  struct Account* account = make_object();
  USE_AND_FREE(account, sink = account->balance);
}

static void write_field(void) {
  struct Account* account = make_object();
  USE_AND_FREE(account, account->balance = 5);
}

static void last_byte(void) {
  char* bytes = make_object();
  USE_AND_FREE(bytes, read_byte(bytes + size - 1));
}

static void array_element(void) {
  int* numbers = calloc(500, sizeof *numbers);
  USE_AND_FREE(numbers, numbers[300]++);
}

static void aligned(void) {
  char* bytes = aligned_alloc(size, size);
  USE_AND_FREE(bytes, read_byte(bytes));
}

static void string_length(void) {
  char* name = strdup("a string of some length");
  USE_AND_FREE(name, sink = (long)strlen(name));
}

static void string_format(void) {
  char line[64];
  char* name = strdup("a string of some length");
  USE_AND_FREE(name, snprintf(line, sizeof line, "<%s>", name));
}

static void string_copy_into(void) {
  char* buffer = malloc(100);
  USE_AND_FREE(buffer, memcpy(buffer, "overwritten", 12));
}

static void list_walk(void) {
  struct Account* list = NULL;
  for (int i = 0; i < 3; i++) {
    struct Account* account = make_object();
    account->next = list;
    list = account;
  }
  for (struct Account* next = NULL; list != NULL; list = next)
    USE_AND_FREE(list, next = list->next);
}

static void across_realloc(void) {
  char* old = make_object();
  char* grown = realloc(old, 100 * size);
  read_byte(is_bug ? old : grown);
  free(grown);
}

// Every slot and nearly every alias has been used again by the time of the access.
static void much_later(void) {
  char* bytes = make_object();
  if (is_bug) free_object(bytes);
  for (int round = 0; round < 3; round++) {
    for (int i = 0; i < 3000; i++) free_object(make_object());
    cling_collect();
  }
  for (int i = 0; i < 3000; i++) make_object();
  read_byte(bytes);
}

static void* free_in_thread(void* object) { return free_object(object), NULL; }
static void* read_in_thread(void* object) { return read_byte(object), NULL; }

static void in_thread(void* (*body)(void*), void* object) {
  pthread_t thread;
  pthread_create(&thread, NULL, body, object);
  pthread_join(thread, NULL);
}

static void other_threads(void) {
  void* object = make_object();
  in_thread(is_bug ? free_in_thread : read_in_thread, object);
  in_thread(is_bug ? read_in_thread : free_in_thread, object);
}

static void in_child(void) {
  char* bytes = make_object();
  if (is_bug) free_object(bytes);
  if (fork() == 0) return read_byte(bytes);
  int status = 0;
  wait(&status);
  if (WIFSIGNALED(status)) raise(WTERMSIG(status));
}

static void under_own_handler(void) {
  signal(SIGSEGV, _exit);
  read_field();
}

static void in_locked_memory(void) {
  char* bytes = make_object();
  if (mlock(bytes, size) != 0) exit(77);
  USE_AND_FREE(bytes, read_byte(bytes));
}

static void double_free(void) {
  void* object = make_object();
  if (is_bug) free_object(object);
  free(object);
}

static void overflow(void) {
  char* bytes = make_object();
  bytes[is_bug ? size : size - 1] ^= 1;
  free(bytes);
}

#define SHAPE(name) {#name, name}
static const struct {
  const char* name;
  void (*run)(void);
} kShapes[] = {
    SHAPE(read_field), SHAPE(write_field),       SHAPE(last_byte),        SHAPE(array_element),
    SHAPE(aligned),    SHAPE(string_length),     SHAPE(string_format),    SHAPE(string_copy_into),
    SHAPE(list_walk),  SHAPE(across_realloc),    SHAPE(much_later),       SHAPE(other_threads),
    SHAPE(in_child),   SHAPE(under_own_handler), SHAPE(in_locked_memory), SHAPE(double_free),
    SHAPE(overflow),
};

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  is_bug = strcmp(argv[2], "bug") == 0;
  if (argc > 3) size = strtoul(argv[3], NULL, 10);
  for (size_t i = 0; i < sizeof kShapes / sizeof *kShapes; i++)
    if (strcmp(argv[1], kShapes[i].name) == 0) return kShapes[i].run(), 0;
  return 2;
}
