// The vectoriser's masked stores and scatters are tracked lane by lane.
// RUN: %cc %refcount -O2 --target=x86_64-linux-gnu -march=skylake-avx512 %ir %s | FileCheck %s

// CHECK-LABEL: @masked(
// CHECK: @__cling_v1_will_write
// CHECK: @llvm.masked.store
// CHECK: @__cling_v1_did_write
void masked(void** restrict to, void** restrict from, long count) {
  for (long i = 0; i < count; ++i) {
    if (from[i] != 0) to[i] = from[i];
  }
}

// CHECK-LABEL: @scattered(
// CHECK: @__cling_v1_will_write
// CHECK: @llvm.masked.scatter
// CHECK: @__cling_v1_did_write
void scattered(void** restrict to, void** restrict from, const long* restrict places, long count) {
#pragma clang loop vectorize(enable)
  for (long i = 0; i < count; ++i) to[places[i]] = from[i];
}
