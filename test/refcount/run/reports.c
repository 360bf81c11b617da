// RUN: %cc %refcount -O2 %s %link -o %t
// RUN: %t read 2>&1 | count 0
// RUN: env CLING_OPTIONS=report_dangling=1 %t read 2>&1 | FileCheck %s --check-prefix=DANGLING
// DANGLING: cling: dangling: the freed {{[0-9]+}}-byte slot at 0x{{.*}} is referenced from 0x{{.*}}, in the
// DANGLING-NEXT: allocated by site {{[0-9]+}} (Node)
// DANGLING-NEXT: cling: 1 freed object is still referenced
// RUN: env CLING_OPTIONS=report_dangling=1 %t tidy 2>&1 | FileCheck %s --check-prefix=TIDY
// TIDY: cling: 0 freed objects are still referenced
//
// RUN: not --crash %t free 2>&1 | FileCheck %s --check-prefix=TWICE
// TWICE: cling: double-free
//
// RUN: %cc %refcount-check -O2 %s %link -o %t && %t tidy
// RUN: not --crash %t read 2>&1 | FileCheck %s --check-prefix=USE -DVERB='read of'
// RUN: not --crash %t write 2>&1 | FileCheck %s --check-prefix=USE -DVERB='write to'
// RUN: not --crash %t copy 2>&1 | FileCheck %s --check-prefix=USE -DVERB='read of'
// USE: cling: use-after-free: [[VERB]] 0x{{.*}}, 8 bytes into the freed
// USE: (Node)
//
// Another mode has no counts to check.
// RUN: env CLING_OPTIONS=mode=pool %t read
#include <string.h>

#include "../../plugin/inputs/node.h"

struct Node* volatile holder;
volatile long key;

int main(int count, char** words) {
  holder = make_node();
  holder->next = make_node();
  free(holder->next);
  if (strcmp(words[1], "tidy") == 0) holder->next = NULL;
  if (strcmp(words[1], "free") == 0) free(holder->next);
  if (strcmp(words[1], "read") == 0) key = holder->next->key;
  if (strcmp(words[1], "write") == 0) holder->next->key = 1;
  if (strcmp(words[1], "copy") == 0) memcpy(words[1], &holder->next->key, count);
  return 0;
}
