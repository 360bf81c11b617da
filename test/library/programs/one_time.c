// What one-time addresses promise. The first argument picks the scenario.
#include <cling.h>
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define CHECK(condition) \
  if (!(condition)) fprintf(stderr, "line %d: %s\n", __LINE__, #condition), _exit(99)
#define OPAQUE __attribute__((noipa))

enum { kKiB = 1024, kMiB = kKiB * kKiB, kPage = 4096 };

// Loops of these lengths are not unrolled, and calls of this size are not constant.
static volatile size_t two = 2, size = 40;
static void* volatile kept;

static cling_stats stats(void) {
  cling_stats result;
  cling_get_stats(&result, sizeof result);
  return result;
}

static void* must(void* object) {
  CHECK(object != NULL);
  return object;
}

OPAQUE void* wrap1(size_t bytes) { return must(malloc(bytes)); }
OPAQUE void* wrap2(size_t bytes) { return must(wrap1(bytes)); }
OPAQUE void* wrap3(size_t bytes) { return must(wrap2(bytes)); }

// Its frame is larger than a snapshot.
OPAQUE void* wrap_deep(size_t bytes) {
  volatile char frame[2 * kKiB];
  frame[0] = 0;
  void* object = wrap1(bytes);
  return frame[0] == 0 ? object : NULL;
}

typedef void* Wrapper(size_t);
OPAQUE void first_caller(Wrapper* wrapper) { kept = wrapper(size); }
OPAQUE void second_caller(Wrapper* wrapper) { kept = wrapper(size); }

// 16,384 calls of malloc, of which this takes one.
enum { kCalls = 16384 };
void* call_number(size_t bytes, size_t number);
__asm__(
    "  .text\n"
    "  .type call_number, @function\n"
    "call_number:\n"
    "  .cfi_startproc\n"
    "  sub $8, %rsp\n"
    "  .cfi_def_cfa_offset 16\n"
    "  shl $5, %rsi\n"
    "  lea 1f(%rip), %rax\n"
    "  add %rsi, %rax\n"
    "  jmp *%rax\n"
    "  .balign 32\n"
    "1:\n"
    "  .rept 16384\n"
    "  call malloc@PLT\n"
    "  jmp 2f\n"
    "  .balign 32\n"
    "  .endr\n"
    "2:\n"
    "  add $8, %rsp\n"
    "  .cfi_def_cfa_offset 8\n"
    "  ret\n"
    "  .cfi_endproc\n");

static int by_address(const void* a, const void* b) {
  const uintptr_t first = *(const uintptr_t*)a, second = *(const uintptr_t*)b;
  return (first > second) - (first < second);
}

static void expect_apart(uintptr_t* addresses, size_t count, size_t bytes) {
  qsort(addresses, count, sizeof *addresses, by_address);
  for (size_t i = 1; i < count; i++) CHECK(addresses[i - 1] + bytes <= addresses[i]);
}

static void first_objects(void) {
  static uintptr_t addresses[2 * 100];
  const uint64_t pools = stats().pools;
  for (size_t i = 0; i < 100 * two; i++) {
    const char* object = must(calloc(1, size));
    for (size_t at = 0; at < size; at++) CHECK(object[at] == 0);
    addresses[i] = (uintptr_t)memset((void*)object, 1, size);
    free((void*)object);
  }
  CHECK(stats().pools == pools);
  expect_apart(addresses, 200, size);
}

static void busy_call(void) {
  size_t changes = 0;
  for (size_t i = 0; i < 5000 * two; i++) {
    void* last = kept;
    first_caller(wrap2);
    changes += kept != last;
    free(kept);
  }
  CHECK(changes > 100 && changes < 1000);
}

static void exhaust(size_t bytes, size_t rounds) {
  enum { kFresh = 64, kUsed = kCalls - kFresh };
  for (size_t i = 0; i < rounds * kUsed; i++) free(must(call_number(bytes, i % kUsed)));
  // Calls that have never been made now get their pools at once.
  const uint64_t pools = stats().pools;
  for (size_t number = kUsed; number < kCalls; number++) kept = call_number(bytes, number);
  CHECK(stats().pools == pools + kFresh);
}

static void few_objects(void) { exhaust(16, 3); }
static void few_bytes(void) { exhaust(8 * kKiB, 1); }

static void expect_one_pool_each(Wrapper* wrapper) {
  static void* objects[2][10000];
  for (size_t i = 0; i < 5000 * two; i++) {
    first_caller(wrapper), objects[0][i] = kept;
    second_caller(wrapper), objects[1][i] = kept;
  }
  CHECK(cling_pool_id(objects[0][0]) != cling_pool_id(objects[1][0]));
  for (size_t caller = 0; caller < 2; caller++) {
    const uint32_t pool = cling_pool_id(objects[caller][9999]);
    CHECK(pool != 0);
    for (size_t i = 0; i < 10000; i++) CHECK(cling_pool_id(objects[caller][i]) == pool);
    free(objects[caller][0]);
    CHECK(cling_pool_id((char*)objects[caller][0] + 1) == pool);
    CHECK(cling_pool_id(must(realloc(objects[caller][1], 100))) == pool);
    CHECK(cling_pool_id(must(realloc(objects[caller][2], kMiB))) == pool);
  }
}

static void one_wrapper(void) { expect_one_pool_each(wrap1); }
static void two_wrappers(void) { expect_one_pool_each(wrap2); }
static void three_wrappers(void) { expect_one_pool_each(wrap3); }

static void deep_chain(void) {
  first_caller(wrap_deep);
  void* first = kept;
  second_caller(wrap_deep);
  void* second = kept;
  const uint32_t pool = cling_pool_id(first);
  CHECK(pool != 0 && pool != cling_pool_id(second));
  first = must(realloc(must(realloc(first, 100)), kMiB));
  CHECK(cling_pool_id(first) == pool);
  const uintptr_t address = (uintptr_t)first;
  free(first);
  CHECK((uintptr_t)must(realloc(second, kMiB)) != address);

  // Now that the depth is known, objects no longer take a pool each.
  const uint64_t pools = stats().pools;
  for (size_t i = 0; i < 50 * two; i++) first_caller(wrap_deep), free(must(realloc(kept, kMiB)));
  CHECK(stats().pools == pools + 1);
}

static size_t resident_pages(uintptr_t start, size_t bytes) {
  unsigned char pages[64];
  CHECK(mincore((void*)start, bytes, pages) == 0);
  size_t count = 0;
  for (size_t i = 0; i < bytes / kPage; i++) count += pages[i] & 1;
  return count;
}

static void pages_go_back(void) {
  char* objects[100];
  const uint64_t pools = stats().pools;
  for (size_t i = 0; i < 50 * two; i++) objects[i] = memset(wrap1(1000), 7, 1000);
  const uintptr_t start = ((uintptr_t)objects[0] + kPage) & -(uintptr_t)kPage;
  CHECK(stats().pools == pools && resident_pages(start, 20 * kPage) == 20);
  for (size_t i = 0; i < 100; i++)
    if (i != 50) free(objects[i]);
  const uint64_t free_bytes = stats().free_bytes;
  CHECK(malloc_trim(0) == 1);
  CHECK(resident_pages(start, 20 * kPage) <= 2);
  CHECK(stats().free_bytes + 18 * kPage <= free_bytes);
  for (size_t at = 0; at < 1000; at++) CHECK(objects[50][at] == 7);
}

enum { kThreads = 32, kEach = 400 };
static uintptr_t from_threads[kThreads * kEach];

static void* work(void* number) {
  uintptr_t* own = from_threads + (size_t)number * kEach;
  for (size_t i = 0; i < kEach; i++) {
    own[i] = (uintptr_t)memset(must(call_number(64, (own + i - from_threads) % kCalls)), 7, 64);
    if (i % 2 == 1) free((void*)own[i - 1]);
    if (i % 100 == 0) malloc_trim(0);
    if (i != kEach / 2) continue;
    const pid_t child = fork();
    if (child == 0) _exit(cling_pool_id(must(realloc(wrap1(size), 1000))) == 0);
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
  }
  for (size_t i = 1; i < kEach; i += 2) CHECK(memchr((void*)own[i], 0, 64) == NULL);
  return NULL;
}

static void threads(void) {
  pthread_t all[kThreads];
  for (size_t i = 0; i < kThreads; i++) CHECK(pthread_create(&all[i], NULL, work, (void*)i) == 0);
  for (size_t i = 0; i < kThreads; i++) CHECK(pthread_join(all[i], NULL) == 0);
  expect_apart(from_threads, kThreads * kEach, 64);
}

static void unloading(void) {
  for (size_t round = 0; round < two; round++) {
    void* module = must(dlopen("libm.so.6", RTLD_NOW));
    const uint64_t pools = stats().pools;
    kept = call_number(size, 2 * round);
    CHECK(stats().pools == pools + 1);
    CHECK(dlclose(module) == 0);
    const uint64_t later = stats().pools;
    kept = call_number(size, 2 * round + 1);
    CHECK(stats().pools == later);
  }
}

static void on_small_stack(void) { first_caller(wrap2); }

// The stack ends at a page that cannot be read, and is gone when the site is needed.
static void coroutine(void) {
  enum { kStack = 64 * kKiB };
  static void* objects[2 * 64];
  for (size_t i = 0; i < 64 * two; i++) {
    char* stack = mmap(NULL, kStack + kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(stack, kStack, PROT_READ | PROT_WRITE) == 0);
    ucontext_t back, there;
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = kStack - (127 - i) * 16};
    there.uc_link = &back;
    makecontext(&there, on_small_stack, 0);
    CHECK(swapcontext(&back, &there) == 0 && munmap(stack, kStack + kPage) == 0);
    objects[i] = kept;
  }
  for (size_t i = 0; i < 128; i++) CHECK(cling_pool_id(objects[i]) == cling_pool_id(objects[127]));
}

static void few_large_objects(void) {
  for (size_t i = 0; i < 3 * two; i++) kept = call_number(100 * kKiB, i);
  CHECK(stats().reserved_bytes < 2 * kMiB);
}

static void locked(void) {
  CHECK(mlockall(MCL_FUTURE) == 0);
  for (size_t i = 0; i < 1000; i++) free(must(call_number(500, i)));
  CHECK(stats().reserved_bytes < 2 * kMiB);
}

static void address_limit(void) {
  for (size_t i = 0; i < 600; i++) kept = call_number(16, i);
  CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){kMiB, kMiB}) == 0);
  for (size_t i = 0; i < kCalls; i++) {
    errno = 0;
    kept = call_number(4000, i);
    CHECK(errno == (kept == NULL ? ENOMEM : 0));
  }
  CHECK(kept == NULL);
}

// The rest must not return.
static char* first_object(void) {
  const uint64_t pools = stats().pools;
  first_caller(wrap3);
  CHECK(stats().pools == pools);
  return kept;
}

static char* freed_object(void) {
  free(first_object());
  malloc_trim(0);
  return kept;
}

static void free_twice(void) { free(freed_object()); }
static void realloc_freed(void) { kept = realloc(freed_object(), size); }
static void size_of_freed(void) { size = malloc_usable_size(freed_object()); }
static void free_inside(void) { free(first_object() + 16); }
static void realloc_inside(void) { kept = realloc(first_object() + 16, size); }
static void free_beyond(void) { free(first_object() + 48); }

static void free_after_move(void) {
  char* object = first_object();
  kept = realloc(object, 1000);
  free(object);
}

static void free_moved_twice(void) {
  kept = realloc(first_object(), 1000);
  free(kept);
  free(kept);
}

#define SCENARIO(name) \
  if (strcmp(words[1], #name) == 0) return name(), 0

int main(int count, char** words) {
  CHECK(count == 2);
  SCENARIO(first_objects);
  SCENARIO(busy_call);
  SCENARIO(few_objects);
  SCENARIO(few_bytes);
  SCENARIO(one_wrapper);
  SCENARIO(two_wrappers);
  SCENARIO(three_wrappers);
  SCENARIO(deep_chain);
  SCENARIO(pages_go_back);
  SCENARIO(threads);
  SCENARIO(unloading);
  SCENARIO(coroutine);
  SCENARIO(few_large_objects);
  SCENARIO(locked);
  SCENARIO(address_limit);
  SCENARIO(free_twice);
  SCENARIO(realloc_freed);
  SCENARIO(size_of_freed);
  SCENARIO(free_inside);
  SCENARIO(realloc_inside);
  SCENARIO(free_beyond);
  SCENARIO(free_after_move);
  SCENARIO(free_moved_twice);
  return 2;
}
