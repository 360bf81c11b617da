// Wrappers whose frames or code are hard to step through.
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include "isolation/waves.h"

namespace {

OPAQUE void* huge_frame_malloc(size_t size) {
  char frame[3 * MIB];
  hide(frame);
  return must(malloc(size));
}

OPAQUE void* realigned_malloc(size_t size) {
  alignas(256) char frame[256];
  hide(frame);
  return must(malloc(size));
}

// With memory protection keys, code that is only executable faults when it is read.
void make_execute_only(void* code) {
  uintptr_t page = getpagesize();
  CHECK(mprotect(reinterpret_cast<void*>(uintptr_t(code) & -page), page, PROT_EXEC) == 0,
        "setup: cannot protect the code");
}

}  // namespace

CASE(huge_frame) { EXPECT_APART(huge_frame_malloc(size)); }
CASE(realigned_frame) { EXPECT_APART(realigned_malloc(size)); }

CASE(execute_only_code) {
  void* plugin = dlopen("plugin-2.so", RTLD_NOW);
  CHECK(plugin, "%s", dlerror());
  static auto xmalloc = reinterpret_cast<void* (*)(size_t)>(dlsym(plugin, "plugin_xmalloc"));
  auto fill = reinterpret_cast<Fill>(dlsym(plugin, "plugin_fill"));
  make_execute_only(reinterpret_cast<void*>(xmalloc));
  make_execute_only(reinterpret_cast<void*>(fill));
  expect_apart(SITE(xmalloc(size)), {fill});
}

// A library that comes back finds its old pools.
CASE(reload_loop_does_not_leak) {
  size_t warm = 0;
  for (size_t turn = 0; turn < hide_size(3000); turn++) {
    void* plugin = dlopen("plugin-2.so", RTLD_NOW);
    CHECK(plugin, "%s", dlerror());
    auto fill = reinterpret_cast<Fill>(dlsym(plugin, "plugin_fill"));
    for (size_t size : {size_t{48}, 20 * KIB}) wave({fill}, 0, size, 4);
    dlclose(plugin);
    if (turn == 500) warm = rss();
  }
  CHECK(rss() < warm + MIB, "RSS grew from %zu to %zu KiB", warm / KIB, rss() / KIB);
  ledger.expect_reuse();
}
