// Allocator activity for the cases that put a process in an unusual state.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <thread>
#include <vector>

#include "support/case.h"

// An allocator does its riskiest work (unwinding, probing, making pools) when it first meets a
// wrapper, so there is a large supply of them. The hook runs between malloc and the return.
using Hook = void (*)(void*);
using Wrapper = void* (*)(size_t, Hook);
Wrapper next_wrapper();

constexpr size_t kSizes[] = {24, 100, 48, 1000, 24, 9000, 300, 40 * KIB};

template <class Allocate>
void exercise(Allocate allocate) {
  void* blocks[COUNT(kSizes)];
  for (size_t i = 0; i < COUNT(kSizes); i++)
    blocks[i] = paint(must(allocate(kSizes[i])), kSizes[i], i);
  for (size_t i = 0; i < COUNT(kSizes); i++) {
    CHECK(is_painted(blocks[i], kSizes[i], i), "a live block of %zu bytes was damaged", kSizes[i]);
    free(blocks[i]);
  }
}

// A little of everything, through a wrapper that the allocator has not seen lately.
void work();
void work_a_lot();
void* work_in_thread(void*);
// The stub has no unwind information, and puts junk in its frame and in the frame pointer.
void work_from_generated_code();

pthread_t start(void* (*body)(void*), size_t stack_size = 256 * KIB);
void* join(pthread_t thread);

// Threads that allocate, and free each other's blocks, for as long as this object lives.
class Crowd {
 public:
  Crowd() {
    for (uint64_t seed : {1, 2}) threads_.emplace_back(churn, seed);
    while (steps_ < 100) std::this_thread::yield();
  }
  ~Crowd() {
    stop_ = true;
    for (std::thread& thread : threads_) thread.join();
  }
  static void free_all() {
    size_t freed = 0;
    for (auto& slot : slots_) freed += replace(slot, nullptr);
    CHECK(freed > 0, "setup: the threads left no blocks");
  }

 private:
  static bool replace(std::atomic<void*>& slot, void* p) {
    void* old = slot.exchange(p);
    CHECK(!old || is_painted(old, 16, uintptr_t(old)), "another thread's block was damaged");
    free(old);
    return old;
  }
  static void churn(uint64_t random) {
    for (size_t step = 0; !stop_; step++, steps_++) {
      void* p = must(malloc(16 + random_size(&random, 17)));
      replace(slots_[next_random(&random) % COUNT(slots_)], paint(p, 16, uintptr_t(p)));
      if (step % 256 == 0) work();
    }
  }

  static inline std::atomic<void*> slots_[512];
  static inline std::atomic<size_t> steps_;
  static inline std::atomic<bool> stop_;
  std::vector<std::thread> threads_;
};

struct Finally {
  void (*action)();
  ~Finally() { action(); }
};
