// Which thread has which heap. A heap outlives its thread, and passes to the next new one.
#pragma once

#include "heap/thread_heap.h"
#include "support/callback.h"

namespace cling::heap {

// It has no bins and owns no bucket, so both fast paths miss on it.
extern constinit ThreadHeap no_heap;

// Few words, because the library may be opened late, when little static TLS is left.
struct ThreadState {
  // The heaps that the API's fast paths use. Each stays no_heap if the mode closes its path.
  ThreadHeap* allocating = &no_heap;
  ThreadHeap* freeing = &no_heap;
  ThreadHeap* own = &no_heap;
  // A copy of that heap's.
  RouteView routes{};
  // The allocation that takes this below one leaves the fast path, for the option sample to see.
  int64_t until_sample = 0;
  // What the mode's own fast paths need, if it has any.
  void* mode_state = nullptr;
  // Whether the API has set that, and the first two.
  bool is_settled = false;
};
extern constinit thread_local ThreadState this_thread;

namespace threads {

// Call it once, before there is a second thread.
void start();

// Gives this thread a heap. Null if the meta-heap is exhausted.
ThreadHeap* attach();
inline ThreadHeap* own_heap() { return this_thread.own != &no_heap ? this_thread.own : attach(); }

// Looks for threads that have died, and gives the bins of one long-gone thread to the commons.
void end_period();
// The same for all of them.
void cool_all();

size_t heap_count();
// These visit heaps with or without a thread, and take no lock.
void for_each_heap(Callback<void(ThreadHeap&)> visit);
// Up to `count` heaps, until `visit` gives false. The second goes on where its last call ended.
void visit_oldest_heaps(size_t count, Callback<bool(ThreadHeap&)> visit);
void visit_next_heaps(size_t count, Callback<bool(ThreadHeap&)> visit);

// The lock of the registry, those of all heaps and of the commons, the central lock and the
// meta-heap's, in that order. The holder can still allocate and free.
void lock_all();
void unlock_all();
// In place of unlock_all(), in the child of a fork: the other threads are gone.
void unlock_all_in_child();

}  // namespace threads
}  // namespace cling::heap
