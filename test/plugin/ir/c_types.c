// Which pool each way of writing a C allocation gets, and the remark that explains it.
// RUN: %cc -O0 %remarks %s 2>&1 | FileCheck %s
// RUN: %cc -O2 -g %remarks %s 2>&1 | FileCheck %s
#include <malloc.h>
#include <stdlib.h>

struct Node {
  struct Node* next;
  long key;
};
struct Other {
  double x, y;
};
typedef struct {
  int id;
} Unnamed;

void keep(void* object);

#define NEW(T) ((T*)malloc(sizeof(T)))
#define PASS(expression) (expression)
#define BOTH() (keep(NEW(struct Node)), keep(NEW(struct Other)))

void typed(size_t n) {
  // CHECK: :[[@LINE+1]]:{{.*}} pooled by type 'Node'
  struct Node* node = malloc(sizeof *node);
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}} pooled by type 'Node'
  keep(malloc((n + 1) * sizeof(const struct Node)));
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}} pooled by type 'Other'
  keep(calloc(n, sizeof(struct Other[4])));
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}} pooled by type 'Node'
  node = realloc(node, sizeof(struct Node) * n);
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}} pooled by type 'Node'
  keep(reallocarray(NULL, n, sizeof(struct Node)));
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}} pooled by type 'Other'
  keep((struct Other*)malloc(16));
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}} pooled by type 'Unnamed'
  keep(NEW(Unnamed));
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}} pooled by type 'Other'
  keep(PASS(aligned_alloc(16, sizeof(struct Other))));
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}} pooled by type 'Other'
  keep(memalign(64, sizeof(struct Other)));
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}} pooled by type 'Node'
  posix_memalign((void**)&node, 64, sizeof *node);
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}} pooled by type 'Node'
  keep(__builtin_malloc(sizeof *node));
  size_t bytes = n * sizeof(struct Other);
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}} pooled by type 'Other'
  keep(malloc(bytes));
  keep(node);
}

void untyped(size_t n) {
  // CHECK-NEXT: :[[@LINE+2]]:{{.*}} type unknown: the size is not a multiple of one sizeof [-Rpass-missed=cling]
  // CHECK-NEXT: pooled by site 'untyped at c_types.c:[[@LINE+1]]' [-Rpass=cling]
  keep((struct Node*)malloc(sizeof(struct Node) + 8));
  // CHECK-NEXT: type unknown: the size is not
  // CHECK-NEXT: pooled by site 'untyped at c_types.c:[[@LINE+1]]' and its callers
  keep((struct Node*)malloc(sizeof(struct Node) + n));
  // CHECK-NEXT: type unknown: the cast and the sizeof name different types
  // CHECK-NEXT: pooled by site
  keep((struct Other*)malloc(sizeof(struct Node)));
  // CHECK-NEXT: type unknown: bytes may hold anything
  // CHECK-NEXT: pooled by site
  keep(malloc(100 * sizeof(char)));
  // CHECK-NEXT: type unknown: allocations of different types share this source location
  // CHECK-NEXT: pooled by site
  // CHECK-NEXT: type unknown: allocations of different types share this source location
  // CHECK-NEXT: pooled by site
  BOTH();
  size_t bytes = sizeof(struct Node);
  bytes += n;
  // CHECK-NEXT: type unknown: the size is not
  // CHECK-NEXT: and its callers
  keep(malloc(bytes));
}

// CHECK-NEXT: type 'Other' only names the pool: the function hands the memory to its caller without
// CHECK-NEXT: pooled by site 'cells at {{.*}}' and its callers
void* cells(size_t n) { return malloc(n * sizeof(struct Other)); }

// CHECK-NEXT: pooled by type 'Other'
struct Other* others(size_t n) { return malloc(n * sizeof(struct Other)); }

// CHECK-NEXT: type 'long' only names the pool: a scalar may mean anything
// CHECK-NEXT: pooled by site 'longs at {{.*}}' and its callers
long* longs(size_t n) { return malloc(n * sizeof(long)); }

// CHECK-NEXT: type unknown
// CHECK-NEXT: pooled by site 'cell at {{.*}}' and its callers
void* cell(void) { return malloc(64); }

void* xmalloc(size_t size);
void* find(void* table, const void* key, size_t key_size);

void wrapped(void* table, struct Other key) {
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}} named for type 'Node'
  keep(xmalloc(sizeof(struct Node)));
  keep((struct Other*)xmalloc(sizeof(struct Node)));
  keep(find(table, &key, sizeof key));
  // CHECK-NEXT: :[[@LINE-3]]:{{.*}} call to allocation wrapper 'xmalloc' keeps a return address
}
// CHECK-NOT: remark
