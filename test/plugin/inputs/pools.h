// Watches pools from outside, as a dangling pointer would.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#define EXPECT(condition)                                                 \
  do {                                                                    \
    if (!(condition)) {                                                   \
      fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #condition); \
      exit(1);                                                            \
    }                                                                     \
  } while (0)

// Goes on after a failure, so that one run lists them all. `main` returns `failures`.
static int failures;
#define EXPECT_APART(first, second)                                                       \
  do {                                                                                    \
    if (share_pool(first, second)) {                                                      \
      fprintf(stderr, "%s:%d: %s shares with %s\n", __FILE__, __LINE__, #first, #second); \
      failures = 1;                                                                       \
    }                                                                                     \
  } while (0)

typedef void* (*Maker)(int which);

// Whether objects from `second` get the addresses that objects from `first` had. Both are called
// from one instruction, and with 0 and 1, so that nothing here tells them apart.
__attribute__((noinline, optnone)) static int share_pool(Maker first, Maker second) {
  // Well past the one-time addresses of a call and its wrappers, which are apart in any case.
  enum { kCount = 2000 };
  static void* objects[2][kCount];
  for (int which = 0; which < 2; ++which) {
    const Maker make = which == 0 ? first : second;
    for (int i = 0; i < kCount; ++i) objects[which][i] = make(which);
    for (int i = 0; i < kCount; ++i) free(objects[which][i]);
  }
  for (int i = 0; i < kCount; ++i) {
    for (int j = 0; j < kCount; ++j) {
      if (objects[0][i] == objects[1][j]) return 1;
    }
  }
  return 0;
}
