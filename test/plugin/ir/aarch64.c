// RUN: %cc -O2 --target=aarch64-linux-gnu -fplugin-arg-cling-wrapper=xmalloc -S -o - %s \
// RUN:   | FileCheck %s
// RUN: %cc -O2 --target=aarch64-linux-gnu -fplugin-arg-cling-wrapper=xmalloc -c -o %t.o %s
// RUN: llvm-readelf --relocations %t.o | FileCheck %s --check-prefix=OBJECT
void* malloc(unsigned long size);
void* xmalloc(unsigned long size);

struct Node {
  struct Node* next;
};
void* volatile kept;

// CHECK-LABEL: direct:
// CHECK: __cling_v1_malloc
void direct(void) { kept = (struct Node*)malloc(sizeof(struct Node)); }

// CHECK-LABEL: wrapped:
// CHECK: bl xmalloc
// CHECK: adrp xzr, [[RECORD:.Ltmp[0-9]+]]
// CHECK: R_AARCH64_ADD_ABS_LO12_NC, [[RECORD]]
// CHECK-NEXT: mov xzr, #0
// OBJECT: R_AARCH64_CALL26 {{.*}} xmalloc
// OBJECT-DAG: R_AARCH64_ADR_PREL_PG_HI21 {{.*}} {{.Ltmp|.rodata.str}}
// OBJECT-DAG: R_AARCH64_ADD_ABS_LO12_NC {{.*}} {{.Ltmp|.rodata.str}}
void wrapped(void) { kept = (struct Node*)xmalloc(sizeof(struct Node)); }
