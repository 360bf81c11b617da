#include "linked.h"

#include <stdlib.h>
#include <string.h>

static char* early;
static void (*at_unload)(void);

__attribute__((constructor)) static void load(void) { early = strdup("early"); }

__attribute__((destructor)) static void unload(void) {
  if (at_unload) at_unload();
}

void* linked_xmalloc(size_t size) {
  void* p = malloc(size);
  if (!p) abort();
  return p;
}

char* linked_early_string(void) { return early; }
void linked_call_at_unload(void (*callback)(void)) { at_unload = callback; }
