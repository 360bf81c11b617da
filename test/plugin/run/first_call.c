// A type's pool has the file and line of the first call that used it, and later calls share it.
//
// RUN: %cc -g -O1 %s %link -o %t
// RUN: env CLING_OPTIONS=profile=%t.json %t
// RUN: %build/bin/cling-report table %t.json | FileCheck %s

#include <stdlib.h>

struct Node {
  struct Node* next;
  long value;
};

struct Node* volatile kept;

int main(void) {
  // CHECK: 2 2 16 Node
  // CHECK: main {{.*}}first_call.c:[[@LINE+1]]
  kept = malloc(sizeof(struct Node));
  kept = malloc(sizeof(struct Node));
}
