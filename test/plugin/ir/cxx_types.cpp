// Every form of `new` gets its type, wherever it is written.
// RUN: %cxx -O0 %ir %s -o %t.ll
// RUN: FileCheck %s < %t.ll
// RUN: %cxx -O0 -g -gno-column-info %ir %s -o %t.ll
// RUN: FileCheck %s < %t.ll
#include <new>

// CHECK-DAG: [[PLAIN:@__cling_pool.[0-9a-f]+]].name = {{.*}} c"Plain\00"
struct Plain {
  long words[4];
};
// CHECK-DAG: [[OWNER:@__cling_pool.[0-9a-f]+]].name = {{.*}} c"Owner\00"
// CHECK-DAG: [[OWNERS:@__cling_pool.[0-9a-f]+]].name = {{.*}} c"Owner[]\00"
struct Owner {
  ~Owner();
  long words[4];
};
// CHECK-DAG: [[WIDE:@__cling_pool.[0-9a-f]+]].name = {{.*}} c"Wide\00"
struct alignas(64) Wide {
  long word;
};
struct Custom {
  static void* operator new(std::size_t size);
};
void keep(void* object);

// CHECK: define {{.*}}@__cxx_global_var_init
// CHECK: @__cling_v1_new(i64 noundef 32, ptr [[PLAIN]], ptr @_Znwm)
Plain* global = new Plain;

// CHECK: define {{.*}}forms
void forms(std::size_t n, void* place) {
  // CHECK: @__cling_v1_new(i64 noundef 32, ptr [[OWNER]], ptr @_Znwm)
  keep(new Owner);
  // CHECK: @__cling_v1_new({{.*}}, ptr [[PLAIN]], ptr @_Znam)
  keep(new Plain[n]);
  // CHECK: @__cling_v1_new({{.*}}, ptr [[OWNERS]], ptr @_Znam)
  keep(new Owner[n]);
  // CHECK: @__cling_v1_new_nothrow({{.*}}, ptr [[PLAIN]], ptr @_ZnwmRKSt9nothrow_t)
  keep(new (std::nothrow) Plain);
  // CHECK: @__cling_v1_new_aligned({{.*}}, ptr [[WIDE]], ptr @_ZnwmSt11align_val_t)
  keep(new Wide);
  // CHECK: @__cling_v1_new_aligned_nothrow({{.*}}, ptr [[WIDE]], ptr @_ZnamSt11align_val_tRK
  keep(new (std::nothrow) Wide[n]);
  // CHECK: @__cling_v1_new(i64 noundef 32, ptr [[PLAIN]], ptr @_Znwm)
  keep(::operator new(sizeof(Plain)));
  // CHECK-NOT: @__cling_v1
  // CHECK: call {{.*}}@_ZN6CustomnwEm(
  keep(new (place) Plain);
  keep(new Custom);
}

template <typename T>
void make() {
  keep(new T);
}
// CHECK: define {{.*}}makeI5Plain
// CHECK: @__cling_v1_new(i64 noundef 32, ptr [[PLAIN]],
template void make<Plain>();
// CHECK: define {{.*}}makeI5Owner
// CHECK: @__cling_v1_new(i64 noundef 32, ptr [[OWNER]],
template void make<Owner>();

struct Members {
  Members();
  Plain* by_default = new Plain;
  Owner* by_list;
};
// CHECK: define {{.*}}@_ZN7MembersC2Ev
// CHECK: @__cling_v1_new(i64 noundef 32, ptr [[PLAIN]],
// CHECK: @__cling_v1_new(i64 noundef 32, ptr [[OWNER]],
Members::Members() : by_list(new Owner) {}

// CHECK: define {{.*}}uses_lambda
// CHECK: define {{.*}}uses_lambda{{.*}}5Owner
// CHECK: @__cling_v1_new(i64 noundef 32, ptr [[OWNER]],
void uses_lambda(Owner& owner) {
  []<typename T>(T&) { keep(new T); }(owner);
}
