// Calls back from its destructor, which dlclose runs with the loader's main lock held.

static void (*at_unload)(void);

void plugin_call_at_unload(void (*callback)(void)) { at_unload = callback; }

__attribute__((destructor)) static void unload(void) { at_unload(); }
