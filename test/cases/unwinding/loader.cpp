// The unwinder shares the loader's locks and state with the program, and must leave them alone.
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cstring>
#include <semaphore>

#include "process/work.h"

namespace {

// A deadlock ends the process with SIGALRM.
constexpr unsigned kPatienceSeconds = 30;

void unwind_new_code() {
  work_a_lot();
  work_from_generated_code();
}

std::binary_semaphore lock_is_held(0), work_is_done(0);

void wait_for_work() {
  lock_is_held.release();
  work_is_done.acquire();
}

// The other thread makes its very first allocation, too, while the lock is held.
void expect_work_finishes(void (*hold_lock_and_wait)()) {
  alarm(kPatienceSeconds);
  pthread_t worker = start([](void*) -> void* {
    lock_is_held.acquire();
    unwind_new_code();
    work_is_done.release();
    return nullptr;
  });
  hold_lock_and_wait();
  join(worker);
}

}  // namespace

CASE(thread_waits_inside_dl_iterate_phdr) {
  expect_work_finishes([] {
    dl_iterate_phdr([](dl_phdr_info*, size_t, void*) { return wait_for_work(), 1; }, nullptr);
  });
}

CASE(thread_waits_inside_dlclose) {
  expect_work_finishes([] {
    void* plugin = dlopen("waiting-plugin.so", RTLD_NOW);
    CHECK(plugin, "%s", dlerror());
    reinterpret_cast<void (*)(void (*)())>(dlsym(plugin, "plugin_call_at_unload"))(wait_for_work);
    dlclose(plugin);
  });
}

// Each round is a fresh process, in which every wrapper is still to be classified.
CASE(fork_while_another_thread_unwinds) {
  for (int round = 0; round < 20; round++)
    in_child([] {
      std::atomic<bool> started = false;
      std::jthread unwinder([&](const std::stop_token& token) {
        for (started = true; !token.stop_requested();) work_from_generated_code();
      });
      while (!started) std::this_thread::yield();
      for (int i = 0; i < 5; i++)
        in_child([] { alarm(kPatienceSeconds), work(), work_from_generated_code(); });
    });
}

CASE(pending_dlerror_is_kept) {
  CHECK(!dlopen("no-such-library.so", RTLD_NOW), "setup: the library exists");
  unwind_new_code();
  const char* error = dlerror();
  CHECK(error && strstr(error, "no-such-library.so"), "the pending error was lost");
  unwind_new_code();
  CHECK(!dlerror(), "allocating left an error for dlerror");
}
