// However a pointer gets into memory, it keeps its object out of use; however it goes, the count
// releases the object.
// RUN: %cc %refcount -O0 %s %link -o %t && %t
// RUN: %cc %refcount -O2 -D_FORTIFY_SOURCE=3 %s %link -o %t && %t
// RUN: %cc %refcount -O2 -flto -fno-pic -no-pie %s %link -o %t && %t
// RUN: %cc %refcount -O2 -flto=thin -fuse-ld=lld %s %link_static -o %t && %t
// RUN: env CLING_OPTIONS=zero_on_free=1 %t
#include <sys/mman.h>

#include "../inputs/victim.h"

enum { kWords = 200, kPlace = 100 };
typedef uintptr_t Pair __attribute__((vector_size(16)));
typedef uintptr_t LoosePair __attribute__((vector_size(16), aligned(8)));
struct Record {
  void* words[4];
};

static volatile uintptr_t hidden_holder;
static volatile size_t word_size = sizeof(void*);

static void** place(void) { return (void**)reveal(hidden_holder) + kPlace; }

STEP void by_pointer(void) { *place() = victim(); }
STEP void by_interior_pointer(void) { *place() = &victim()->words[3]; }
STEP void by_end_pointer(void) { *place() = victim() + 1; }
STEP void by_integer(void) { *(uintptr_t*)place() = (uintptr_t)victim(); }
STEP void by_vector(void) { *(Pair*)place() = (Pair){(uintptr_t)victim(), 7}; }
STEP void by_atomic_store(void) { __atomic_store_n(place(), victim(), __ATOMIC_RELEASE); }
STEP void by_exchange(void) { __atomic_exchange_n(place(), victim(), __ATOMIC_SEQ_CST); }
STEP void by_compare_exchange(void) { __sync_bool_compare_and_swap(place(), NULL, victim()); }
STEP void by_assignment(void) { *(struct Record*)place() = (struct Record){{victim()}}; }
STEP void by_bytes(void) {
  const void* pointer = victim();
  for (size_t i = 0; i < word_size; ++i) ((char*)place())[i] = ((const char*)&pointer)[i];
}
STEP void by_memcpy(void) {
  const void* pointer = victim();
  memcpy(place(), &pointer, word_size);
}
STEP void by_memmove(void) {
  place()[-50] = victim();
  run_batches();
  memmove(place() - 50, place() - 100, 51 * word_size);
}
STEP void by_realloc(void) {
  by_pointer();
  hidden_holder = hide(realloc(reveal(hidden_holder), 100000));
}
STEP void by_large_realloc(void) {
  by_pointer();
  for (size_t size = 5 << 20; size < 200 << 20; size *= 6)
    hidden_holder = hide(realloc(reveal(hidden_holder), size));
}
// The first card is held open while the second closes.
STEP void across_cards(void) {
  const void* volatile first_card = (void*)(((uintptr_t)place() & -128) - 256);
  hidden_holder = hide((void**)((uintptr_t)place() & -128) - kPlace);
  *(volatile LoosePair*)(place() - 1) = (LoosePair){0, 0};
  run_batches();
  *(volatile LoosePair*)(place() - 1) = (LoosePair){7, (uintptr_t)victim()};
  (void)first_card;
}

// What the plugin's first version made of a store.
extern volatile uintptr_t __cling_v1_open_cards[1 << 14];
__attribute__((preserve_most)) void __cling_v1_open_card(uintptr_t card);
PLAIN void store_as_first_version(uintptr_t hidden) {
  void* volatile* volatile held = place();
  const uintptr_t card = (uintptr_t)held >> 7;
  if (__cling_v1_open_cards[card % (1 << 14)] != card) __cling_v1_open_card(card);
  *held = reveal(hidden);
}
STEP void by_first_version(void) { store_as_first_version(hidden_victim); }
STEP void to_null_by_first_version(void) { store_as_first_version(hide(NULL)); }

STEP void in_global(void) {
  static void* words[kWords];
  hidden_holder = hide(words);
  by_pointer();
}
STEP void in_thread_local(void) {
  static _Thread_local void* words[kWords];
  hidden_holder = hide(words);
  by_pointer();
}
STEP void in_mapping(void) {
  hidden_holder = hide(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0));
  by_pointer();
}

STEP void to_null(void) { *place() = NULL; }
STEP void to_number(void) { *(uintptr_t*)place() = 7; }
STEP void to_memset(void) { memset(place(), 0, word_size); }
STEP void to_text(void) { memcpy(place(), "letters", word_size); }
STEP void to_freed_holder(void) { free_hidden(hidden_holder); }
STEP void to_shrunk_holder(void) { hidden_holder = hide(realloc(reveal(hidden_holder), 64)); }

STEP void make_holder(void) { hidden_holder = hide(calloc(kWords, sizeof(void*))); }

static void (*store)(void);
static void (*erase)(void);

static void check(void) {
  make_holder();
  run_batches();
  store();
  free_hidden(hidden_victim);
  EXPECT(!is_reused());
  forbid_release_by_scan();
  erase();
  EXPECT(is_reused());
}

#define CHECK(in, out) (store = (in), erase = (out), run_case(#in ", " #out, check))

int main(void) {
  CHECK(by_pointer, to_null);
  CHECK(by_interior_pointer, to_number);
  CHECK(by_end_pointer, to_memset);
  CHECK(by_integer, to_text);
  CHECK(by_vector, to_freed_holder);
  CHECK(by_atomic_store, to_shrunk_holder);
  CHECK(by_exchange, to_null);
  CHECK(by_compare_exchange, to_null);
  CHECK(by_assignment, to_null);
  CHECK(by_bytes, to_null);
  CHECK(by_memcpy, to_null);
  CHECK(by_memmove, to_null);
  CHECK(by_realloc, to_null);
  CHECK(by_large_realloc, to_freed_holder);
  CHECK(across_cards, to_null);
  CHECK(by_first_version, to_null_by_first_version);
  CHECK(by_first_version, to_null);
  CHECK(by_pointer, to_null_by_first_version);
  CHECK(in_global, to_null);
  CHECK(in_thread_local, to_null);
  CHECK(in_mapping, to_null);
  return 0;
}
