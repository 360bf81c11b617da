// The example of docs/debugging.md, which gives its line numbers. It has a use after free.
#include <stdio.h>
#include <stdlib.h>

struct Item {
  long price;
  long count;
};

static struct Item* items;
static size_t length;

static struct Item* add_item(long price) {
  items = realloc(items, ++length * sizeof *items);
  items[length - 1] = (struct Item){price, 1};
  return &items[length - 1];
}

int main(void) {
  struct Item* tea = add_item(4);
  add_item(9);
  tea->count = 3;
  printf("%ld\n", items[0].price * items[0].count);
}
