// Watches from outside whether one freed object is used again. The tests keep addresses negated,
// because a plain one on the stack is a reference too.
#pragma once

#include <stdint.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../plugin/inputs/pools.h"

// Its registers and its frame end with it.
#define STEP __attribute__((noinline, disable_tail_calls, zero_call_used_regs("all"))) static
// Stands for code that was built without the pass.
#define PLAIN __attribute__((disable_sanitizer_instrumentation)) STEP

struct Victim {
  struct Victim* link;
  long words[5];
};

static volatile uintptr_t hidden_victim;

static inline uintptr_t hide(const void* address) { return ~(uintptr_t)address; }
static inline void* reveal(uintptr_t hidden) { return (void*)~hidden; }
static inline struct Victim* victim(void) { return reveal(hidden_victim); }

STEP uintptr_t allocate_victim(void) { return hide(calloc(1, sizeof(struct Victim))); }
STEP void free_hidden(uintptr_t hidden) { free(reveal(hidden)); }

// The first objects of a pool lie in starter runs, which a busy pool does not return to.
static volatile uintptr_t neighbours[1000];
STEP void make_victim(void) {
  for (int i = 0; i < 1000; ++i) neighbours[i] = allocate_victim();
  hidden_victim = allocate_victim();
  for (int i = 0; i < 1000; ++i) free_hidden(neighbours[i]);
}

STEP void wipe_stack(void) {
  char frames[32 * 1024];
  explicit_bzero(frames, sizeof(frames));
}

STEP void free_litter(void) {
  static volatile uintptr_t litter;
  litter = hide(malloc(2000));
  free_hidden(litter);
}

// Frees enough for several batches.
STEP void run_batches(void) {
  wipe_stack();
  for (int i = 0; i < 2000; ++i) free_litter();
}

// Takes more objects than the victim's pool has ever had.
STEP int is_reused(void) {
  static volatile uintptr_t taken[1 << 16];
  static int count = 2000;
  count *= 2;
  EXPECT(count <= 1 << 16);
  run_batches();
  int found = 0;
  for (int i = 0; i < count; ++i) {
    taken[i] = allocate_victim();
    found |= taken[i] == hidden_victim;
  }
  for (int i = 0; i < count; ++i) free_hidden(taken[i]);
  return found;
}

// No scan releases the victim after this, so only its count can.
PLAIN void forbid_release_by_scan(void) {
  static _Alignas(4096) void* volatile own_page[512];
  own_page[256] = victim();
}

// Gives `test` a process and a victim of its own.
static void run_case(const char* name, void (*test)(void)) {
  if (fork() == 0) {
    make_victim();
    test();
    _exit(0);
  }
  int status = 0;
  wait(&status);
  if (status != 0) fprintf(stderr, "%s ended with status %#x\n", name, status);
  EXPECT(status == 0);
}
#define RUN(test) run_case(#test, test)
