// Built twice with a different FRAME. Both builds ask for the same load address and have the
// same code layout, so one return address means two different things over time.
#include <stdlib.h>

#include "case.h"

static void* state;
static _Thread_local void* volatile latest[64];  // The loader allocates this on first use.

__attribute__((constructor)) static void load(void) { state = malloc(100); }
__attribute__((destructor)) static void unload(void) { free(state); }

OPAQUE void* plugin_xmalloc(size_t size) {
  char frame[FRAME];
  hide(frame);
  void* p = malloc(size);
  if (!p) abort();
  latest[0] = p;
  return p;
}

void plugin_fill(void** out, size_t count, size_t size) {
  for (size_t i = 0; i < count; i++) out[i] = hide(malloc(size));
}
