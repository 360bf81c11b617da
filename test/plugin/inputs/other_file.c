// The second half of run/isolation.c.
#include "node.h"

// The first half has another struct of this name and size.
struct Private {
  double x, y;
};

void* other_node(int which) { return make_node(); }
void* other_private(int which) { return malloc(sizeof(struct Private)); }
void* other_wrapper(size_t size) { return malloc(size); }
