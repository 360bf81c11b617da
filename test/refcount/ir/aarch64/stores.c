// RUN: %cc %refcount -O2 --target=aarch64-linux-gnu -march=armv9-a %ir %s | FileCheck %s
// RUN: %cc %refcount -O2 --target=aarch64-linux-gnu -march=armv9-a -S -o - %s \
// RUN:   | FileCheck %s --check-prefix=CODE
#include <arm_sve.h>

// The call goes through the GOT, since a lazy binding would change registers that it preserves.
// CHECK-LABEL: @plain(
// CHECK: call preserve_mostcc void @__cling_v2_open
// CODE-LABEL: plain:
// CODE: :got:__cling_v2_open
void plain(void** to, void* value) { *to = value; }

// CHECK-LABEL: @pair(
// CHECK: @__cling_v2_open
// CHECK: cmpxchg
void pair(__int128* to, __int128 value) { __sync_bool_compare_and_swap(to, 0, value); }

// CHECK-LABEL: @whole_vector(
// CHECK: @llvm.vscale
// CHECK: @__cling_v1_will_write
// CHECK: store <vscale x 2 x i64>
// CHECK: @__cling_v1_did_write
void whole_vector(svuint64_t* to, svuint64_t value) { *to = value; }

// A loop goes over the lanes.
// CHECK-LABEL: @masked(
// CHECK: [[LANE:%[0-9]+]] = phi i64
// CHECK: extractelement <vscale x 2 x i1> {{.*}}, i64 [[LANE]]
// CHECK: @__cling_v1_will_write
// CHECK: @llvm.masked.store
// CHECK: @__cling_v1_did_write
void masked(uint64_t* to, svbool_t mask, svuint64_t value) { svst1(mask, to, value); }

// CHECK-LABEL: @scattered(
// CHECK: extractelement <vscale x 2 x ptr>
// CHECK: @__cling_v1_will_write
// CHECK: @llvm.masked.scatter
// CHECK: @__cling_v1_did_write
void scattered(void** restrict to, void** restrict from, const long* restrict places, long count) {
#pragma clang loop vectorize_width(2, scalable)
  for (long i = 0; i < count; ++i) to[places[i]] = from[i];
}
