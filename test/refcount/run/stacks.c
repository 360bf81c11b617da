// What is or was on a stack leaves no count behind, and what is live there still protects.
// RUN: %cc %refcount -O2 %s %link -o %t && %t
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "../inputs/victim.h"

enum { kWords = 400, kStackSize = 1 << 20 };

// One pointer, so that no count saturates, and far from either end of the array.
STEP void fill(void** words) { words[kWords / 2] = victim(); }
// The frame is left far below the caller's later ones.
STEP void deep_down(size_t depth, void (*function)(void)) {
  char* volatile gap = __builtin_alloca(depth);
  function();
  gap = NULL;
}

STEP void fill_and_leave(void) {
  void* words[kWords];
  fill(words);
}

STEP void fill_and_clear(void) {
  void* volatile words[kWords];
  fill((void**)words);
  run_batches();
  for (int i = 0; i < kWords; ++i) words[i] = NULL;
}

static void expect_release_by_count(void) {
  forbid_release_by_scan();
  free_hidden(hidden_victim);
  EXPECT(is_reused());
}

static void* call_deep_down(void* function) {
  // glibc discards the pages of an exiting thread's stack from 16 KiB further down.
  deep_down(1000, (void (*)(void))function);
  return NULL;
}

static void run_thread(void (*function)(void), const pthread_attr_t* attributes) {
  pthread_t thread = 0;
  EXPECT(pthread_create(&thread, attributes, call_deep_down, (void*)function) == 0);
  pthread_join(thread, NULL);
}

// The second and third threads get the stack of the first.
static void cleared_frames_of_exited_threads(void) {
  for (int i = 0; i < 3; ++i) run_thread(fill_and_clear, NULL);
  expect_release_by_count();
}

static void dead_frames_of_an_exited_thread(void) {
  run_thread(fill_and_leave, NULL);
  expect_release_by_count();
}

static void dead_frames_of_the_first_thread(void) {
  struct rlimit limit;
  getrlimit(RLIMIT_STACK, &limit);
  limit.rlim_cur = 32 << 20;
  deep_down(setrlimit(RLIMIT_STACK, &limit) == 0 ? 12 << 20 : 100000, fill_and_leave);
  expect_release_by_count();
}

static pthread_barrier_t barrier;
static void take_turns(void) {
  pthread_barrier_wait(&barrier);
  pthread_barrier_wait(&barrier);
}

static volatile uintptr_t hidden_words;
STEP void lend_frame(void) {
  void* words[kWords];
  hidden_words = hide(words);
  take_turns();
}
STEP void fill_lent_frame(void) { fill(reveal(hidden_words)); }

static void* lend_and_live_on(void* unused) {
  deep_down(100000, lend_frame);
  take_turns();
  return unused;
}

static void frame_that_another_thread_filled(void) {
  pthread_t thread = 0;
  pthread_barrier_init(&barrier, NULL, 2);
  pthread_create(&thread, NULL, lend_and_live_on, NULL);
  pthread_barrier_wait(&barrier);
  fill_lent_frame();
  free_hidden(hidden_victim);
  EXPECT(!is_reused());
  take_turns();
  forbid_release_by_scan();
  EXPECT(is_reused());
}

static _Thread_local void* volatile own_word;
STEP void point_own_word(void) { own_word = victim(); }
STEP void point_from_thread_local(void) {
  point_own_word();
  free_hidden(hidden_victim);
  EXPECT(!is_reused());
}

static void thread_local_of_an_exited_thread(void) {
  run_thread(point_from_thread_local, NULL);
  forbid_release_by_scan();
  EXPECT(is_reused());
}

STEP void fill_and_tell(void) {
  void* words[kWords];
  hidden_words = hide(words);
  fill(words);
}

static void former_stack_is_watched(void) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  void* stack = mmap(NULL, kStackSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  pthread_attr_setstack(&attributes, stack, kStackSize);
  run_thread(fill_and_tell, &attributes);
  fill_lent_frame();
  free_hidden(hidden_victim);
  EXPECT(!is_reused());
}

int main(void) {
  RUN(cleared_frames_of_exited_threads);
  RUN(dead_frames_of_an_exited_thread);
  RUN(dead_frames_of_the_first_thread);
  RUN(frame_that_another_thread_filled);
  RUN(thread_local_of_an_exited_thread);
  RUN(former_stack_is_watched);
  return 0;
}
