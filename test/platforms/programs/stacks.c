// stacks BUG: misuses an object that came through two wrappers, in the handler of a signal.
// With `none` it prints whether two callers of the wrappers ever got the same address.
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FRAME __attribute__((noinline))

enum { kSize = 48, kCount = 2000, kTurns = 8 };

static char* volatile object;
static volatile int steps;
static const char* bug;

FRAME void* inner_wrapper(size_t size) {
  void* p = malloc(size);
  if (!p) abort();
  return p;
}

FRAME void* outer_wrapper(size_t size) {
  void* p = inner_wrapper(size);
  steps++;
  return p;
}

FRAME void make_object(void) { object = outer_wrapper(kSize); }
FRAME void make_other_object(void) { object = outer_wrapper(kSize), steps++; }
FRAME void drop_object(void) { free(object), steps++; }

FRAME void misuse_object(void) {
  if (strcmp(bug, "free") == 0) free(object);  // NOLINT(bugprone-signal-handler)
  if (strcmp(bug, "write") == 0) object[8] = 1;
  steps++;
}

FRAME void on_signal(int number) { misuse_object(), _Exit(number); }

// A leaf, so on aarch64 its return address is still in a register.
FRAME void interrupted(void) {
  if (steps) __builtin_trap();
}

FRAME void work(void) { make_object(), drop_object(), interrupted(), steps++; }

static int callers_share_an_address(void) {
  static uintptr_t addresses[kTurns][kCount];
  for (volatile int turn = 0; turn < kTurns; turn++) {
    for (int i = 0; i < kCount; i++) {
      turn % 2 ? make_object() : make_other_object();
      addresses[turn][i] = (uintptr_t)object;
    }
    for (int i = 0; i < kCount; i++) free((void*)addresses[turn][i]);
    for (int i = 0; turn > 0 && i < kCount; i++)
      for (int j = 0; j < kCount; j += 50)
        if (addresses[turn][i] == addresses[turn - 1][j]) return 1;
  }
  return 0;
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  bug = argv[1];
  if (strcmp(bug, "none") == 0) return puts(callers_share_an_address() ? "shared" : "apart") < 0;
  signal(SIGILL, on_signal);
  signal(SIGTRAP, on_signal);
  work();
  return 1;
}
