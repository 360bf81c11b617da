// An instruction that only looks like a mark gives no name, wherever it points.
// REQUIRES: x86_64
// RUN: %plain_cc -O1 %s %S/../inputs/wrappers.c %link -o %t
// RUN: env CLING_OPTIONS=profile=%t.json %t && %names %t.json | FileCheck %s
#include <string.h>
#include <sys/mman.h>

#include "../inputs/wrappers.h"

void* volatile kept;
_Alignas(4096) char pages[2][4096];

#define ALLOCATE(size, record) \
  kept = xmalloc(size);        \
  __asm__ volatile("nopl " record "(%%rip)" ::: "memory")

int main(void) {
  memcpy(pages[0], "\177cling1\001Real", 13);
  memcpy(pages[0] + 100, "\177cling2\001Later", 14);
  memcpy(pages[0] + 4096 - 11, "\177cling1\001Cut", 11);
  if (mprotect(pages[1], sizeof pages[1], PROT_NONE) != 0) return 1;

  // CHECK: {{^}}1001 'Real'
  ALLOCATE(1001, "pages");
  // CHECK-NEXT: 1002 ''
  ALLOCATE(1002, "pages+100");
  // CHECK-NEXT: 1003 'Cut'
  ALLOCATE(1003, "pages+4096-11");
  // CHECK-NEXT: 1004 ''
  ALLOCATE(1004, "pages+4096-2");
  // CHECK-NEXT: 1005 ''
  ALLOCATE(1005, "pages+4096");
  return 0;
}
