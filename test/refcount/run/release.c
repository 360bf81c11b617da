// When a freed object returns to its pool, and when it does not.
// RUN: %cc %refcount -O0 %s %link -o %t && %t
// RUN: %cc %refcount -O2 %s %link -o %t && %t
#include <cling.h>
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "../inputs/victim.h"

static void* volatile slots[100];

STEP void point(int slot) { slots[slot] = victim(); }
STEP void point_at(void* volatile* word) { *word = victim(); }
STEP void store(int slot, uintptr_t hidden) { slots[slot] = reveal(hidden); }
PLAIN void overwrite(int slot, uintptr_t hidden) { slots[slot] = reveal(hidden); }

STEP void link_hidden(uintptr_t from, uintptr_t to) {
  ((struct Victim*)reveal(from))->link = reveal(to);
}

static void freed_object_keeps_data_and_loses_pointers(void) {
  link_hidden(hidden_victim, allocate_victim());
  victim()->words[0] = 42;
  point(0);
  free_hidden(hidden_victim);
  EXPECT(!is_reused());
  EXPECT(victim()->words[0] == 42 && victim()->link == NULL);
}

static void last_reference_releases(void) {
  for (int slot = 0; slot < 3; ++slot) point(slot * 30);
  free_hidden(hidden_victim);
  forbid_release_by_scan();
  for (int slot = 0; slot < 3; ++slot) {
    EXPECT(!is_reused());
    slots[slot * 30] = NULL;
  }
  EXPECT(is_reused());
}

static void freed_cycle_is_released(void) {
  const uintptr_t other = allocate_victim();
  link_hidden(hidden_victim, other);
  link_hidden(other, hidden_victim);
  run_batches();
  forbid_release_by_scan();
  free_hidden(hidden_victim);
  free_hidden(other);
  EXPECT(is_reused());
}

static void count_saturates(void) {
  for (int slot = 0; slot < 64; ++slot) point(slot);
  free_hidden(hidden_victim);
  EXPECT(!is_reused());
  for (int slot = 1; slot < 64; ++slot) slots[slot] = NULL;
  cling_collect();
  EXPECT(!is_reused());
  slots[0] = NULL;
  wipe_stack();
  cling_collect();
  EXPECT(is_reused());
}

static void stack_is_a_reference(void) {
  void* volatile local = victim();
  free_hidden(hidden_victim);
  EXPECT(!is_reused() && local != NULL);
}

static pthread_barrier_t barrier;
static void* hold_for_a_while(void* unused) {
  void* volatile local = victim();
  pthread_barrier_wait(&barrier);
  pthread_barrier_wait(&barrier);
  return local == NULL ? unused : NULL;
}

static void other_stack_is_a_reference(void) {
  pthread_t thread = 0;
  pthread_barrier_init(&barrier, NULL, 2);
  pthread_create(&thread, NULL, hold_for_a_while, NULL);
  pthread_barrier_wait(&barrier);
  free_hidden(hidden_victim);
  EXPECT(!is_reused());
  pthread_barrier_wait(&barrier);
  pthread_join(thread, NULL);
  EXPECT(is_reused());
}

// A card stays open while its address is on the stack. So this slot is far from other variables, and
// the store's frame lies deep enough to be wiped.
enum { kLoneSlot = 32 };
STEP void store_deep_down(uintptr_t hidden) {
  char* volatile gap = __builtin_alloca(256);
  store(kLoneSlot, hidden);
  gap = NULL;
}

static void plain_store_robs_no_other_object(void) {
  point(50);
  store_deep_down(allocate_victim());
  run_batches();
  overwrite(kLoneSlot, hidden_victim);
  store(kLoneSlot, hide(NULL));
  free_hidden(hidden_victim);
  EXPECT(!is_reused());
}

// Its neighbours come and go, so its card stays open and is never counted.
static void open_card_is_a_reference(void) {
  const uintptr_t holder = allocate_victim();
  const uintptr_t neighbour = allocate_victim();
  EXPECT(holder - neighbour == 64);
  const int shares_card = ~holder % 128 == 0;
  const uintptr_t live = shares_card ? holder : neighbour;
  link_hidden(live, hidden_victim);
  free_hidden(shares_card ? neighbour : allocate_victim());
  free_hidden(hidden_victim);
  EXPECT(!is_reused());
}

STEP uintptr_t allocate_huge(void) { return hide(malloc(6 << 20)); }

static void huge_object_waits_too(void) {
  const uintptr_t hidden = allocate_huge();
  store(0, hidden - (5 << 20));
  free_hidden(hidden);
  run_batches();
  EXPECT(allocate_huge() != hidden);
  slots[0] = NULL;
  run_batches();
  EXPECT(allocate_huge() == hidden);
}

STEP void fill_with_pointers(void* volatile* words, int length, int step) {
  for (int i = 0; i < length; i += step) words[i] = (void*)words;
}

// There is more to count than one pause may: first in a few cards, and then in many.
static void backlog_is_closed_in_slices(void) {
  enum { kFew = 1 << 18, kMany = 1 << 22 };
  void* volatile* words = calloc(kMany, sizeof(void*));
  forbid_release_by_scan();
  fill_with_pointers(words, kFew, 1);
  point_at(&words[kFew - 1000]);
  free_hidden(hidden_victim);
  EXPECT(!is_reused());
  fill_with_pointers(words, kMany, 4);
  point_at(&words[kMany - 1000]);
  EXPECT(!is_reused());
  fill_with_pointers(words, kMany, 4);
  EXPECT(is_reused());
}

STEP uintptr_t store_large_object(void) { return hide(slots[50] = malloc(100000)); }

STEP void leak(void) {
  const uintptr_t hidden = store_large_object();
  for (int i = 0; i < 300; ++i) free_litter();
  overwrite(50, hide(NULL));
  free_hidden(hidden);
}

static void leaks_are_collected_at_a_threshold(void) {
  store_deep_down(hidden_victim);
  run_batches();
  overwrite(kLoneSlot, hide(NULL));
  free_hidden(hidden_victim);
  EXPECT(!is_reused());
  for (int i = 0; i < 100; ++i) leak();
  EXPECT(is_reused());
}

static void watched_memory_may_go_away(void) {
  const size_t size = (size_t)getpagesize();
  void** mapping = mmap(NULL, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  void** second = mapping + size / sizeof(void*);
  void** page = aligned_alloc(size, size);
  mapping[0] = second[0] = page[0] = victim();
  EXPECT(munmap(mapping, size) == 0);
  EXPECT(mprotect(second, size, PROT_NONE) == 0 && mprotect(page, size, PROT_NONE) == 0);
  run_batches();
}

static void on_coroutine(void) {
  point(0);
  free_hidden(hidden_victim);
  EXPECT(!is_reused());
  slots[0] = NULL;
  for (int i = 0; i < 10; ++i) run_batches();
  EXPECT(is_reused());
}

// Its frames cannot be told from other memory, so scans take the place of batches.
static void coroutine_is_served_by_scans(void) {
  static ucontext_t caller;
  static ucontext_t coroutine;
  getcontext(&coroutine);
  coroutine.uc_stack = (stack_t){.ss_sp = malloc(1 << 18), .ss_size = 1 << 18};
  coroutine.uc_link = &caller;
  makecontext(&coroutine, on_coroutine, 0);
  swapcontext(&caller, &coroutine);
}

int main(void) {
  EXPECT(strcmp(cling_mode(), "refcount") == 0);
  RUN(freed_object_keeps_data_and_loses_pointers);
  RUN(last_reference_releases);
  RUN(freed_cycle_is_released);
  RUN(count_saturates);
  RUN(stack_is_a_reference);
  RUN(other_stack_is_a_reference);
  RUN(plain_store_robs_no_other_object);
  RUN(open_card_is_a_reference);
  RUN(huge_object_waits_too);
  RUN(backlog_is_closed_in_slices);
  RUN(leaks_are_collected_at_a_threshold);
  RUN(watched_memory_may_go_away);
  RUN(coroutine_is_served_by_scans);
  return 0;
}
