// Invalid calls. Each must end the process, in that very call, by SIGABRT and a line on stderr.
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/case.h"

#define SMALL ((size_t)48)
#define MEDIUM (20 * KIB)
#define LARGE (4 * MIB)

static volatile bool* reached_bad_call;

// Tells the parent that all went well so far, so that an abort during setup does not count.
#define BAD(call) (*reached_bad_call = true, (call), _exit(EXIT_SUCCESS))

static void expect_abort(void (*misuse)(size_t), size_t size) {
  reached_bad_call = shared_memory(sizeof *reached_bad_call);
  int log = memfd_create("stderr", 0);
  pid_t child = log < 0 ? -1 : fork();
  if (child == 0) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    dup2(log, STDERR_FILENO);
    free(must(realloc(must(malloc(300)), 3000)));
    if (lseek(log, 0, SEEK_CUR) == 0) misuse(size);
    _exit(EXIT_SUCCESS);
  }
  int status;
  CHECK(child > 0 && waitpid(child, &status, 0) == child, "setup: cannot run a child");
  CHECK(*reached_bad_call, "valid calls before the bad one crashed or wrote to stderr");
  CHECK(WIFSIGNALED(status), "the bad call went unnoticed");
  CHECK(WTERMSIG(status) == SIGABRT, "died of signal %d instead", WTERMSIG(status));

  char text[4 * KIB] = "";
  CHECK(pread(log, text, sizeof text - 1, 0) > 1 && strchr(text, '\n'), "aborted without a line");
}

// Every block comes from one site and is painted, so that nothing rests on stray zeroes.
OPAQUE static void allocate(char** blocks, size_t count, size_t size) {
  for (size_t i = 0; i < count; i++) blocks[i] = paint(must(malloc(size)), size, i);
}

// A block with live neighbours.
static char* block(size_t size) {
  char* blocks[3];
  allocate(blocks, COUNT(blocks), size);
  return blocks[1];
}

static void free_twice(size_t size) {
  char* p = block(size);
  free(hide(p));
  BAD(free(hide(p)));
}

static void free_twice_after_others(size_t size) {
  char* blocks[1000];
  allocate(blocks, COUNT(blocks), size);
  for (size_t i = 0; i < COUNT(blocks); i += 2) free(hide(blocks[i]));
  BAD(free(hide(blocks[20])));
}

static void free_twice_after_release(size_t size) {
  static char* blocks[200000];
  allocate(blocks, COUNT(blocks), size);
  for (size_t i = 0; i < COUNT(blocks); i++) free(hide(blocks[i]));
  BAD(free(hide(blocks[COUNT(blocks) / 2])));
}

// The thread starts before the first free, so that nothing can take the block in between.
static pthread_barrier_t turn;

static void* free_second(void* p) {
  pthread_barrier_wait(&turn);
  BAD(free(p));
}

static void* free_first(void* p) {
  free(p);
  pthread_barrier_wait(&turn);
  for (;;) pause();
  return NULL;
}

static pthread_t start(void* (*body)(void*), void* p) {
  pthread_t thread;
  if (pthread_barrier_init(&turn, NULL, 2) || pthread_create(&thread, NULL, body, p)) _exit(1);
  return thread;
}

static void free_here_then_there(size_t size) {
  char* p = block(size);
  pthread_t thread = start(free_second, p);
  free(hide(p));
  pthread_barrier_wait(&turn);
  pthread_join(thread, NULL);
}

static void free_there_then_here(size_t size) {
  char* p = block(size);
  start(free_first, p);
  free_second(p);
}

static void free_interior(size_t size) {
  char* p = block(size) + size / 32 * 16;
  BAD(free(hide(p)));
}

static void free_misaligned(size_t size) {
  char* p = block(size) + 1;
  BAD(free(hide(p)));
}

static void free_stack(size_t size) {
  _Alignas(64) char local[256] = "";
  BAD(free(hide(local + size)));
}

static void free_global(size_t size) {
  static _Alignas(64) char global[256];
  BAD(free(hide(global + size)));
}

// One stride past the highest of a few blocks, in a size that nothing else has asked for.
static void free_unused_slot(size_t size) {
  char* blocks[5];
  allocate(blocks, COUNT(blocks), size);
  uintptr_t highest = 0, stride = UINTPTR_MAX;
  for (size_t i = 0; i < COUNT(blocks); i++) {
    if ((uintptr_t)blocks[i] > highest) highest = (uintptr_t)blocks[i];
    for (size_t j = 0; j < COUNT(blocks); j++) {
      uintptr_t gap = (uintptr_t)blocks[i] - (uintptr_t)blocks[j];
      if (i != j && gap < stride) stride = gap;
    }
  }
  BAD(free(hide((void*)(highest + stride))));
}

static void realloc_freed_to(size_t size, size_t new_size) {
  char* p = block(size);
  free(hide(p));
  BAD(hide(realloc(hide(p), new_size)));
}

static void grow_freed(size_t size) { realloc_freed_to(size, 4 * size); }
static void keep_freed(size_t size) { realloc_freed_to(size, size); }

CASE(double_free_at_once) { expect_abort(free_twice, SMALL); }
CASE(double_free_medium) { expect_abort(free_twice, MEDIUM); }
CASE(double_free_large) { expect_abort(free_twice, LARGE); }
CASE(double_free_after_other_frees) { expect_abort(free_twice_after_others, SMALL); }
CASE(double_free_after_all_frees) { expect_abort(free_twice_after_release, 4 * SMALL); }
CASE(double_free_second_in_other_thread) { expect_abort(free_here_then_there, SMALL); }
CASE(double_free_first_in_other_thread) { expect_abort(free_there_then_here, SMALL); }
CASE(free_interior_small) { expect_abort(free_interior, SMALL); }
CASE(free_interior_medium) { expect_abort(free_interior, MEDIUM); }
CASE(free_interior_large) { expect_abort(free_interior, LARGE); }
CASE(free_misaligned_small) { expect_abort(free_misaligned, SMALL); }
CASE(free_misaligned_large) { expect_abort(free_misaligned, LARGE); }
CASE(free_stack_pointer) { expect_abort(free_stack, 64); }
CASE(free_global_pointer) { expect_abort(free_global, 64); }
CASE(free_slot_never_handed_out) { expect_abort(free_unused_slot, 176); }
CASE(realloc_freed_small) { expect_abort(grow_freed, SMALL); }
CASE(realloc_freed_same_size) { expect_abort(keep_freed, SMALL); }
CASE(realloc_freed_large) { expect_abort(grow_freed, LARGE); }
