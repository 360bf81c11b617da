// The allocator through the life of a process: start-up, fork, threads, loading and exit.
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "process/work.h"
#include "support/linked.h"

namespace {

int atfork_calls;

void register_atfork_handlers() {
  auto handler = [] { work(), atfork_calls++; };
  pthread_atfork(handler, handler, handler);
}

void fork_with_handlers() {
  Crowd crowd;
  for (int i = 0; i < 20; i++) {
    atfork_calls = 0;
    in_child([] { CHECK(atfork_calls == 2, "%d handlers ran, not 2", atfork_calls); });
    CHECK(atfork_calls == 2, "%d handlers ran, not 2", atfork_calls);
  }
}

void* early_block;

void start_early() {
  if (is_running("atfork_handlers_registered_first")) register_atfork_handlers();
  if (is_running("before_all_constructors")) work(), early_block = paint(must(malloc(500)), 500, 1);
}

RUN_EARLY(start_early);
void* constructor_block = paint(must(malloc(500)), 500, 2);

}  // namespace

// fork

CASE(fork_while_threads_allocate) {
  Crowd crowd;
  for (int i = 0; i < 80; i++) in_child([] { work(), Crowd::free_all(), work(); });
}

CASE(fork_child_starts_threads_and_forks) {
  Crowd crowd;
  for (int i = 0; i < 20; i++)
    in_child([] {
      std::thread(Crowd::free_all).join();
      std::thread([] { work(), in_child(work); }).join();
    });
}

CASE(atfork_handlers_allocate) {
  work();
  register_atfork_handlers();
  fork_with_handlers();
}

// These are registered before the first allocation.
CASE(atfork_handlers_registered_first) { fork_with_handlers(); }

// Before and after main

CASE(before_all_constructors) {
  CHECK(early_block && is_painted(early_block, 500, 1), "the block was damaged");
  free(must(realloc(early_block, 5000)));
}

CASE(in_constructors) {
  work();
  CHECK(strcmp(linked_early_string(), "early") == 0, "a library's block was damaged");
  CHECK(is_painted(constructor_block, 500, 2), "the program's block was damaged");
  free(linked_early_string());
  free(must(realloc(constructor_block, 5000)));
}

CASE(after_main) {
  static int* stages = static_cast<int*>(shared_memory(sizeof(int)));
  in_child([] {
    auto stage = [] { work(), ++*stages; };
    thread_local Finally per_thread{stage};
    static Finally per_process{stage};
    atexit(stage);
    linked_call_at_unload([] { work(), free(constructor_block), ++*stages; });
    exit(EXIT_SUCCESS);
  });
  CHECK(*stages == 4, "%d of 4 exit stages ran", *stages);
}

CASE(exit_while_threads_allocate) {
  for (int i = 0; i < 20; i++)
    in_child([] {
      Crowd crowd;
      linked_call_at_unload([] { usleep(2000); });
      exit(EXIT_SUCCESS);
    });
}

// Threads

CASE(in_tls_destructors) {
  static int runs;
  for (int i = 0; i < 100; i++)
    std::thread([] {
      thread_local std::vector<int> owned(1000);
      thread_local Finally at_exit{[] { work(), runs++; }};
    }).join();
  CHECK(runs == 100, "%d of 100 destructors ran", runs);
}

// The destructor re-arms itself, so it also runs after the allocator's own.
CASE(in_pthread_key_destructors) {
  static pthread_key_t key;
  static int runs;
  work();
  pthread_key_create(&key, [](void* p) {
    free(p), work();
    if (++runs % PTHREAD_DESTRUCTOR_ITERATIONS) pthread_setspecific(key, must(malloc(64)));
  });
  for (int i = 0; i < 100; i++)
    std::thread([] { pthread_setspecific(key, must(malloc(64))); }).join();
  CHECK(runs == 100 * PTHREAD_DESTRUCTOR_ITERATIONS, "the destructor ran %d times", runs);
}

CASE(short_lived_threads) {
  auto body = [](void*) {
    exercise([](size_t size) { return hide(malloc(size)); });
    return must(malloc(100));
  };
  size_t warm = 0;
  for (int i = 0; i < 5000; i += 4) {
    for (pthread_t thread : {start(body), start(body), start(body), start(body)})
      free(join(thread));
    if (i == 500) warm = rss();
  }
  CHECK(rss() < warm + 8 * MIB, "RSS grew from %zu to %zu MiB", warm / MIB, rss() / MIB);
  CHECK(peak_rss() < 64 * MIB, "RSS peaked at %zu MiB", peak_rss() / MIB);
}

CASE(many_live_threads) {
  static pthread_barrier_t all_alive;
  pthread_t threads[500];
  pthread_barrier_init(&all_alive, nullptr, COUNT(threads));
  for (pthread_t& thread : threads)
    thread = start([](void*) {
      void* p = paint(must(malloc(200)), 200, uintptr_t(pthread_self()));
      work(), pthread_barrier_wait(&all_alive), work();
      return p;
    });
  for (pthread_t thread : threads) {
    void* p = join(thread);
    CHECK(is_painted(p, 200, uintptr_t(thread)), "a thread's block was damaged");
    free(p);
  }
}

CASE(minimal_thread_stacks) {
  for (int i = 0; i < 50; i++) join(start(work_in_thread, PTHREAD_STACK_MIN));
}

// musl's minimum is 2 KiB.
CASE(thread_stacks_of_8_kib) {
  for (int i = 0; i < 50; i++)
    join(start(work_in_thread, std::max<size_t>(PTHREAD_STACK_MIN, 8 * KIB)));
}

// The loader

CASE(dlopen_loop) {
  Crowd crowd;
  for (int i = 0; i < 300; i++) {
    const char* name = i % 2 ? "plugin-2.so" : "plugin-1.so";
    void* plugin = dlopen(name, RTLD_NOW);
    CHECK(plugin, "%s", dlerror());
    auto xmalloc = reinterpret_cast<void* (*)(size_t)>(dlsym(plugin, "plugin_xmalloc"));
    exercise(xmalloc);
    void* survivor = paint(xmalloc(100), 100, i);
    CHECK(dlclose(plugin) == 0 && !dlopen(name, RTLD_NOW | RTLD_NOLOAD), "the plugin stays loaded");
    survivor = must(realloc(survivor, 1000));
    CHECK(is_painted(survivor, 100, i), "a block did not outlive its library");
    free(survivor);
  }
}

// The callback holds the loader lock, which an unwinder in another thread also wants.
CASE(inside_dl_iterate_phdr) {
  Crowd crowd;
  for (int i = 0; i < 300; i++) {
    auto callback = [](dl_phdr_info*, size_t, void*) { return usleep(100), work(), 1; };
    CHECK(dl_iterate_phdr(callback, nullptr) == 1, "the callback did not run");
    usleep(100);
  }
}
