// The optimiser knows as much about a rewritten call as about the original, and no more.
// RUN: %cxx -O2 %ir %s | FileCheck %s
// RUN: %cxx -O2 -fno-builtin %ir %s | FileCheck %s --check-prefix=OPAQUE
#include <stdlib.h>

extern "C" {

// CHECK-LABEL: @unused_malloc(
// CHECK-NOT: call
// CHECK: ret i32 0
// OPAQUE-LABEL: @unused_malloc(
// OPAQUE: call {{.*}}@__cling_v1_calloc
int unused_malloc() {
  int* number = static_cast<int*>(calloc(1, sizeof(int)));
  const int value = *number;
  free(number);
  return value;
}

// CHECK-LABEL: @unused_new(
// CHECK-NOT: call
// CHECK: ret i32 7
int unused_new() {
  int* one = new int(3);
  int* many = new int[2]{4, 5};
  const int sum = *one + many[0];
  delete one;
  delete[] many;
  return sum;
}

// CHECK-LABEL: @direct_call(
// CHECK: call {{.*}}@__cling_v1_new
void direct_call() { ::operator delete(::operator new(8)); }

// CHECK-LABEL: @bad_alignment(
// CHECK: call {{.*}}@__cling_v1_aligned_alloc
bool bad_alignment(size_t alignment) {
  void* object = aligned_alloc(alignment, 64);
  const bool failed = object == nullptr;
  free(object);
  return failed;
}

// CHECK-LABEL: @object_size(
// CHECK: ret i64 24
size_t object_size(void** out) {
  void* object = *out = malloc(24);
  return __builtin_object_size(object, 0);
}

// CHECK-LABEL: @dynamic_size(
// CHECK: ret i64 %n
size_t dynamic_size(void** out, size_t n) {
  void* object = malloc(n);
  *out = object;
  return __builtin_dynamic_object_size(object, 0);
}

// CHECK-LABEL: @no_alias(
// CHECK: ret i32 1
int no_alias(int* other, int** out) {
  int* number = *out = new int(1);
  *other = 2;
  return *number;
}
}
