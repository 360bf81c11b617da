// Each way of changing a pointer in memory has a barrier, and a store that cannot has none.
// RUN: %cc %refcount -O0 %ir %s | FileCheck %s
// RUN: %cc %refcount -O2 %ir %s | FileCheck %s --check-prefixes=CHECK,OPT
// RUN: %cc %refcount -O2 -flto %ir %s | FileCheck %s --check-prefixes=CHECK,OPT
// RUN: %cc %refcount -O2 -flto=thin %ir %s | FileCheck %s --check-prefixes=CHECK,OPT
// RUN: %cc %refcount -O2 -D_FORTIFY_SOURCE=3 %ir %s | FileCheck %s --check-prefix=FORTIFY
#include <stdint.h>
#include <string.h>

// CHECK: @__cling_v1_refcount_module = weak_odr global

struct Record {
  void* first;
  void* second;
  int number;
  char flag;
  double real;
};
union Either {
  void* pointer;
  int number;
};
typedef uintptr_t Pair __attribute__((vector_size(16)));
void use(void* object);

// CHECK-LABEL: @pointer(
// CHECK: load volatile i64
// CHECK: call preserve_mostcc void @__cling_v2_open(
// CHECK: store ptr
// CHECK-NEXT: call void asm sideeffect "", "r"(i64
void pointer(void** slot, void* value) { *slot = value; }

// CHECK-LABEL: @integer(
// CHECK: @__cling_v2_open
void integer(uintptr_t* slot, void* value) { *slot = (uintptr_t)value; }

// CHECK-LABEL: @vector(
// CHECK: @__cling_v2_open
void vector(Pair* slot, Pair value) { *slot = value; }

// CHECK-LABEL: @byte(
// CHECK: @__cling_v2_open
void byte(char* to, const char* from) { *to = *from; }

// CHECK-LABEL: @member_of_union(
// CHECK: @__cling_v2_open
void member_of_union(union Either* either) { either->number = 1; }

// CHECK-LABEL: @exchange(
// CHECK: @__cling_v2_open
// CHECK: atomicrmw xchg
void* exchange(void** slot, void* value) {
  return __atomic_exchange_n(slot, value, __ATOMIC_SEQ_CST);
}

// CHECK-LABEL: @compare_exchange(
// CHECK: @__cling_v2_open
// CHECK: cmpxchg
int compare_exchange(void** slot, void* value) {
  return __sync_bool_compare_and_swap(slot, NULL, value);
}

// A short copy may cross into a second card, and one test serves both.
// CHECK-LABEL: @assign(
// CHECK: @__cling_v2_open(i64 %{{.*}}, i64 32)
// CHECK-NOT: @__cling_v2_open
// CHECK: @llvm.memcpy
void assign(struct Record* to, const struct Record* from) { *to = *from; }

// A copy of any size calls the runtime only if its cards are not open.
// CHECK-LABEL: @move(
// CHECK: load volatile i64
// CHECK: br i1 [[CLOSED:%[0-9]+]]
// CHECK: call void @__cling_v1_will_write(
// CHECK: @llvm.memmove
// CHECK-NEXT: br i1 [[CLOSED]]
// CHECK: call void @__cling_v1_did_write(
void move(void* to, const void* from, size_t size) { memmove(to, from, size); }

// CHECK-LABEL: @clear(
// CHECK: call void @__cling_v1_will_clear(
// CHECK: @llvm.memset
// CHECK-NEXT: call void asm sideeffect "", "r"(i64
// CHECK-NEXT: ret void
void clear(void* to, size_t size) { memset(to, 0, size); }

// FORTIFY-LABEL: @fortified(
// FORTIFY: call void @__cling_v1_will_write(
// FORTIFY: @__memcpy_chk
// FORTIFY: call void @__cling_v1_did_write(
void* table[8];
void fortified(const void* from, size_t size) { memcpy(table, from, size); }

// CHECK-LABEL: @local(
// CHECK-NOT: @__cling_v
void local(void* value) {
  struct Record record = {value, value, 0, 0, 0};
  use(&record);
}

// CHECK-LABEL: @numbers(
// OPT-NOT: @__cling_v
void numbers(struct Record* record, int* count) {
  record->number = 1;
  record->flag = 1;
  record->real = 1;
  __atomic_fetch_add(count, 1, __ATOMIC_SEQ_CST);
}

// Neighbouring stores share one barrier.
// CHECK-LABEL: @neighbours(
// OPT: call preserve_mostcc void @__cling_v2_open(i64 %{{.*}}, i64 48)
// OPT-NOT: call preserve_mostcc void @__cling_v2_open
void neighbours(void** slots, void* value) {
  slots[0] = value;
  slots[2] = value;
  slots[5] = value;
}

// A barrier holds into later blocks, and so does the address that keeps its card open.
// CHECK-LABEL: @again(
// OPT: call preserve_mostcc void @__cling_v2_open(i64 [[HELD:%[0-9]+]]
// OPT-NOT: @__cling_v2_open
// OPT: store volatile ptr null
// OPT-NEXT: call void asm sideeffect "", "r"(i64 [[HELD]])
void again(void* volatile* slot, void* value, int is_wanted) {
  *slot = value;
  if (is_wanted) *slot = NULL;
}

// It does not hold past a call on any path.
// CHECK-LABEL: @after_call(
// CHECK-COUNT-2: call preserve_mostcc void @__cling_v2_open
void after_call(void* volatile* slot, void* value, int is_wanted) {
  *slot = value;
  if (is_wanted) use(value);
  *slot = NULL;
}

// Nor does it open memory for a store that may not happen.
// CHECK-LABEL: @perhaps_further(
// CHECK-COUNT-2: call preserve_mostcc void @__cling_v2_open(i64 %{{.*}}, i64 8)
void perhaps_further(void** slots, void* value, int is_wanted) {
  slots[0] = value;
  if (is_wanted) slots[5] = value;
}
