// The places and the forms in which only aarch64 keeps a pointer. Each holds a freed object back,
// and the object returns once the pointer has gone. For mode=quarantine, and for mode=refcount when
// it is built with the pass.
#include <cling.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "../refcount/inputs/victim.h"
#include "processor.h"

enum { kWords = 256 };

static volatile uintptr_t hidden_holder;
static atomic_int is_ready, is_done;
static pthread_t thread;

static void** place(void) { return (void**)reveal(hidden_holder) + kWords / 2; }
STEP void make_holder(void) { hidden_holder = hide(calloc(kWords, sizeof(void*))); }

STEP void with_tag(void) { *place() = tagged(victim()); }
STEP void through_tag(void) { *(void**)tagged(place()) = victim(); }
STEP void clear(void) { *place() = NULL; }
STEP void clear_through_tag(void) { *(void**)tagged(place()) = NULL; }

STEP void with_signature(void) {
  // A signature has as few as seven bits, and so may be zero.
  void* pointer = victim();
  for (uintptr_t salt = 1; pointer == victim(); ++salt)
    __asm__(".arch_extension pauth\npacda %0, %1" : "+r"(pointer) : "r"(salt));
  *place() = pointer;
}

__attribute__((target("sve"))) STEP void copy_unless_null(void** restrict to, void** restrict from,
                                                          long count) {
#pragma clang loop vectorize(enable) vectorize_width(2, scalable) vectorize_predicate(enable)
  for (long i = 0; i < count; ++i) {
    if (from[i] != NULL) to[i] = from[i];
  }
}

STEP void by_sve_store(void) {
  static volatile long count = 61;
  void* words[61] = {[59] = victim()};
  copy_unless_null(place() - 59, words, count);
  explicit_bzero(words, sizeof words);
}

STEP void in_thread_local(void) {
  static _Thread_local void* words[kWords];
  hidden_holder = hide(words);
  *place() = victim();
}

// The scan reads it with no tag, which the processor would refuse.
STEP void in_memory_with_tags(void) {
  enum { kProtMte = 0x20, kSetTagControl = 55, kTagsAndSynchronousChecks = 3 };
  EXPECT(prctl(kSetTagControl, kTagsAndSynchronousChecks, 0, 0, 0) == 0);
  void** pages = mmap(NULL, kWords * sizeof(void*), PROT_READ | PROT_WRITE | kProtMte,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  EXPECT(pages != MAP_FAILED);
  hidden_holder = hide(tagged(pages));
  __asm__ volatile(".arch_extension memtag\nstg %0, [%0]" : : "r"(place()) : "memory");
  *place() = victim();
}

// x9 has the pointer for `keep`, which moves it.
#define HOLD(keep, drop)                                               \
  __asm__ volatile("mvn x9, %0\n" keep                                 \
                   "\nmov x9, #1\nstlr w9, [%1]\n"                     \
                   "1: yield\nldar w9, [%2]\ncbz w9, 1b\n" drop        \
                   :                                                   \
                   : "r"(hidden_victim), "r"(&is_ready), "r"(&is_done) \
                   : "x9", "x10", "v20", "memory")

static void* hold_in_general_register(void* unused) {
  HOLD("mov x10, x9", "mov x10, #0");
  return unused;
}

// Only in the last lane, which lies beyond the register's NEON part.
__attribute__((target("sve"))) static void* hold_in_sve_register(void* unused) {
  enum { kSetVectorLength = 50, kLongestVector = 256 };
  EXPECT(prctl(kSetVectorLength, kLongestVector, 0, 0, 0) > 16);
  HOLD("mov z20.d, #0\ninsr z20.d, x9\nrev z20.d, z20.d", "mov z20.d, #0");
  return unused;
}

static void start(void* (*hold)(void*)) {
  EXPECT(pthread_create(&thread, NULL, hold, NULL) == 0);
  while (!is_ready) usleep(1000);
}

STEP void in_general_register(void) { start(hold_in_general_register); }
STEP void in_sve_register(void) { start(hold_in_sve_register); }

// A stop leaves the registers on the thread's stack, and libc keeps the stacks of ended threads.
STEP void end_thread(void) {
  pthread_attr_t attributes;
  void* stack = NULL;
  size_t size = 0;
  EXPECT(pthread_getattr_np(thread, &attributes) == 0);
  EXPECT(pthread_attr_getstack(&attributes, &stack, &size) == 0);
  is_done = 1;
  EXPECT(pthread_join(thread, NULL) == 0);
  const size_t descriptor = 8192;
  const size_t frames = 64 * 1024;
  explicit_bzero((char*)stack + size - frames, frames - descriptor);
  explicit_bzero((char*)stack + size - descriptor,
                 (char*)thread - ((char*)stack + size - descriptor));
}

static int counts_references;
static void (*store)(void);
static void (*erase)(void);

static void check(void) {
  make_holder();
  run_batches();
  store();
  free_hidden(hidden_victim);
  wipe_stack();
  cling_collect();
  EXPECT(!is_reused());
  if (counts_references) forbid_release_by_scan();
  erase();
  wipe_stack();
  cling_collect();
  EXPECT(is_reused());
  struct cling_stats stats;
  cling_get_stats(&stats, sizeof stats);
  EXPECT(stats.scans > 0 && stats.failed_scans == 0);
}

#define CHECK(in, out) \
  (store = (in), erase = (out), run_case(#in, check), puts(#in), fflush(stdout))

int main(void) {
  counts_references = strcmp(cling_mode(), "refcount") == 0;
  CHECK(with_tag, clear);
  CHECK(through_tag, clear_through_tag);
  CHECK(in_thread_local, clear);
  CHECK(in_general_register, end_thread);
  if (has_signatures()) CHECK(with_signature, clear);
  if (has_sve()) CHECK(by_sve_store, clear);
  if (has_sve()) CHECK(in_sve_register, end_thread);
  if (has_memory_tags()) CHECK(in_memory_with_tags, clear);
  return 0;
}
