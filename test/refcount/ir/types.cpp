// A type spares a store its barrier only where the aliasing rules keep pointers out of it.
// RUN: %cxx %refcount -O2 %ir %s | FileCheck %s --check-prefixes=CHECK,STRICT
// RUN: %cxx %refcount -O2 -fno-strict-aliasing %ir %s | FileCheck %s --check-prefixes=CHECK,LOOSE
#include <cstdint>

enum class Kind : uint8_t { kFirst };
enum class Handle : uintptr_t { kNone };
struct Tagged {
  Kind kind;
  Handle handle;
};
struct Point {
  double x, y;
  int weight;
};
struct WithBuffer {
  double x;
  alignas(void*) char buffer[16];
};
struct WithUnion {
  double x, y;
  union {
    double number;
    void* pointer;
  };
};

extern "C" {

// CHECK-LABEL: @narrow_field(
// STRICT-NOT: @__cling_v
// LOOSE: @__cling_v2_open
void narrow_field(Tagged* tagged, Kind kind) { tagged->kind = kind; }

// CHECK-LABEL: @wide_field(
// CHECK: @__cling_v2_open
void wide_field(Tagged* tagged, Handle handle) { tagged->handle = handle; }

// CHECK-LABEL: @own_byte(
// CHECK: @__cling_v2_open
void own_byte(Kind* to, const Kind* from) { *to = *from; }

// CHECK-LABEL: @only_numbers(
// STRICT-NOT: @__cling_v
// LOOSE: @__cling_v2_open
void only_numbers(Point* to, const Point* from) { *to = *from; }

// CHECK-LABEL: @with_buffer(
// CHECK: @__cling_v2_open
void with_buffer(WithBuffer* to, const WithBuffer* from) { *to = *from; }

// CHECK-LABEL: @with_union(
// CHECK: @__cling_v2_open
void with_union(WithUnion* to, const WithUnion* from) { *to = *from; }
}
