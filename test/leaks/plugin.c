#include <stdlib.h>

static __thread void* volatile for_thread;
static void* volatile for_all;

void keep_in_plugin(void) {
  for_thread = malloc(24);
  for_all = malloc(24);
}

void lose_in_plugin(void) {
  for_all = malloc(48);
  for_all = NULL;
}

__attribute__((destructor)) static void unload(void) { free(for_all); }
