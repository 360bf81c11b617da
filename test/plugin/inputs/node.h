#pragma once

#include <stdlib.h>

struct Node {
  struct Node* next;
  long key;
};

static inline struct Node* make_node(void) { return (struct Node*)malloc(sizeof(struct Node)); }
