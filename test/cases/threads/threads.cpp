// Many threads, and memory whose owner does not come back for it.
#include <unistd.h>

#include <climits>
#include <semaphore>

#include "process/work.h"

namespace {

constexpr size_t kBurst = 256 * MIB;
void* blocks[kBurst / 256];

OPAQUE void allocate_burst(size_t size) {
  for (size_t i = 0; i < kBurst / size; i++) touch_pages(blocks[i] = must(malloc(size)), size);
}

void expect_burst_returns(size_t size) {
  CHECK(rss() > kBurst / 10 * 9, "setup: only %zu MiB became resident", rss() / MIB);
  for (size_t i = 0; i < kBurst / size; i++) free(blocks[i]);
  for (int i = 0; i < 50 && rss() >= kBurst / 2; i++) free(must(malloc(size))), usleep(10000);
  CHECK(rss() < kBurst / 2, "%zu MiB are still resident", rss() / MIB);
}

void expect_return_while_owner_sleeps(size_t size) {
  std::binary_semaphore allocated(0), freed(0);
  std::jthread owner([&] { allocate_burst(size), allocated.release(), freed.acquire(); });
  allocated.acquire();
  expect_burst_returns(size);
  freed.release();
}

}  // namespace

CASE(memory_returns_while_owner_sleeps_small) { expect_return_while_owner_sleeps(256); }
CASE(memory_returns_while_owner_sleeps_medium) { expect_return_while_owner_sleeps(40 * KIB); }

CASE(memory_returns_after_owner_exits) {
  work();
  std::thread(allocate_burst, 256).join();
  expect_burst_returns(256);
}

CASE(thousand_live_threads) {
  static pthread_barrier_t all_alive;
  static pthread_t threads[1000];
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

// No destructor that the allocator registers at that point will run, so it has to notice the
// thread's death in another way, or leak a heap each time.
CASE(first_allocation_in_last_key_destructor) {
  static pthread_key_t key;
  static int rounds;
  work();
  pthread_key_create(&key, [](void* value) {
    if (++rounds % PTHREAD_DESTRUCTOR_ITERATIONS)
      pthread_setspecific(key, value);
    else
      exercise([](size_t size) { return hide(malloc(size)); });
  });
  size_t warm = 0;
  for (int i = 0; i < 3000; i++) {
    join(start([](void*) -> void* { return pthread_setspecific(key, &key), nullptr; }));
    if (i == 500) warm = rss();
  }
  CHECK(rounds == 3000 * PTHREAD_DESTRUCTOR_ITERATIONS, "the destructor ran %d times", rounds);
  CHECK(rss() < warm + 4 * MIB, "RSS grew from %zu to %zu MiB", warm / MIB, rss() / MIB);
}
