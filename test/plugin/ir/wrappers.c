// Calls that the runtime tells apart by return address are neither merged nor made jumps.
// RUN: %cc -O2 -fplugin-arg-cling-wrapper=named %ir %s | FileCheck %s
#include <stdlib.h>
#include <string.h>

void* declared(size_t size) __attribute__((alloc_size(1)));
void* named(size_t size);
void* unknown(size_t size);

// CHECK-LABEL: define {{.*}}@inner(
// CHECK: = tail call {{.*}}@__cling_v1_malloc(
__attribute__((noinline)) void* inner(size_t size) { return malloc(size); }

// CHECK-LABEL: define {{.*}}@outer(
// CHECK: notail call {{.*}}@inner(
__attribute__((noinline)) void* outer(size_t size) {
  long* header = inner(size + sizeof(long));
  return header + 1;
}

// CHECK-LABEL: define {{.*}}@user(
// CHECK: asm sideeffect ".reloc ., BFD_RELOC_NONE,
// CHECK-COUNT-2: notail call {{.*}}@outer(
void* user(int which) { return which ? outer(32) : outer(32); }  // NOLINT: alike on purpose.

__attribute__((noinline)) void by_parameter(void** result, size_t size) { *result = malloc(size); }

// CHECK-LABEL: define {{.*}}@others(
// CHECK: notail call {{.*}}@declared(
// CHECK: notail call {{.*}}@named(
// CHECK: = tail call {{.*}}@unknown(
// CHECK: notail call {{.*}}@strdup(
// CHECK: notail call {{.*}}@by_parameter(
void others(void** results, const char* text) {
  results[0] = declared(32);
  results[1] = named(32);
  results[2] = unknown(32);
  results[3] = strdup(text);
  by_parameter(&results[4], 32);
}

static void* inlined(size_t size) { return malloc(size); }

// CHECK-LABEL: define {{.*}}@with_copies(
// CHECK-COUNT-2: notail call {{.*}}@__cling_v1_malloc(
void* with_copies(int which) { return which ? inlined(32) : inlined(32); }  // NOLINT: as above.

// Recursion still becomes a loop.
// CHECK-LABEL: define {{.*}}@retry(
// CHECK-NOT: call {{.*}}@retry(
// CHECK: ret ptr
void* retry(size_t size) {
  void* object = malloc(size);
  return object != NULL ? object : retry(size / 2);
}
