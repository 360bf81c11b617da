// RUN: %cc -fplugin-arg-cling-refcount-check -O2 %ir %s | FileCheck %s
// RUN: %cc %refcount -O2 %ir %s | not grep __cling_v1_check
// RUN: %cc -O2 %ir %s | not grep __cling_v1
#include <string.h>

long global;

// CHECK-LABEL: @increment(
// CHECK: call void @__cling_v1_check_read(ptr %number, i64 4)
// CHECK: call void @__cling_v1_check_write(ptr %number, i64 4)
void increment(int* number) { ++*number; }

// CHECK-LABEL: @copy(
// CHECK: call void @__cling_v1_check_read(ptr %from, i64 %size)
// CHECK: call void @__cling_v1_check_write(ptr %to, i64 %size)
void copy(void* to, const void* from, size_t size) { memcpy(to, from, size); }

// CHECK-LABEL: @read_global(
// CHECK-NOT: call void @__cling_v1_check
long read_global(void) { return global; }
