// RUN: %cc -O2 -D_FORTIFY_SOURCE=3 %s %link -o %t

// RUN: not --crash %t double-free 2>&1 | FileCheck %s --check-prefix=REPORT
// REPORT: cling: double-free
// REPORT: Node

// RUN: not --crash %t wrapped 2>&1 | FileCheck %s --check-prefix=WRAPPED
// WRAPPED: allocated by site {{[0-9]+}} (Node):

// RUN: not --crash %t overflow-a-small-buffer 2>&1 | FileCheck %s --check-prefix=FORTIFY
// FORTIFY: buffer overflow detected
#include <string.h>

#include "../inputs/node.h"

void* volatile kept;

__attribute__((noinline)) void* xmalloc(size_t size) { return kept = malloc(size); }

int main(int count, char** words) {
  if (strcmp(words[1], "double-free") == 0) {
    kept = make_node();
    free(kept);
    free(kept);
  }
  if (strcmp(words[1], "wrapped") == 0) {
    kept = (struct Node*)xmalloc(sizeof(struct Node));
    free(kept);
    free(kept);
  }
  char* buffer = malloc(count);
  kept = strcpy(buffer, words[1]);
  return 0;
}
