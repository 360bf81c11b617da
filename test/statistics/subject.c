// Allocates in known ways. The first argument picks the scenario.

#include <cling.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) \
  if (!(condition)) fprintf(stderr, "line %d: %s\n", __LINE__, #condition), _exit(99)

#define OBJECTS 600
#define THREADS 4
#define ROUNDS 20000

static void* objects[OBJECTS];

static cling_stats stats(void) {
  cling_stats result;
  cling_get_stats(&result, sizeof result);
  return result;
}

static void* free_every_third(void* unused) {
  for (size_t i = 0; i < OBJECTS; i += 3) free(objects[i]), objects[i] = NULL;
  return unused;
}

static void free_in_another_thread(void) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, free_every_third, NULL) == 0);
  CHECK(pthread_join(thread, NULL) == 0);
}

static void change_one_object(unsigned* seed) {
  void** object = &objects[rand_r(seed) % OBJECTS];
  size_t size = 1 + rand_r(seed) % (2 << rand_r(seed) % 19);
  int way = rand_r(seed) % 5;
  if (way != 0) free(*object);
  if (way == 0) *object = realloc(*object, size);
  if (way == 1) *object = malloc(size);
  if (way == 2) *object = calloc(1, size);
  if (way == 3) *object = memalign((size_t)32 << rand_r(seed) % 12, size);
  if (way == 4) *object = NULL;
}

// After any sequence of calls, the live figures are those of the objects that the program holds.
static void follow_random_calls(char** words) {
  unsigned seed = (unsigned)atoi(words[0]);
  free_in_another_thread();  // glibc keeps what it allocates for the first thread.
  const cling_stats start = stats();
  for (int round = 0; round < 20; ++round) {
    for (int step = 0; step < 300; ++step) change_one_object(&seed);
    if (round % 2 == 1) free_in_another_thread();
    size_t count = start.live_objects, bytes = start.live_bytes;
    for (size_t i = 0; i < OBJECTS; ++i)
      if (objects[i]) ++count, bytes += malloc_usable_size(objects[i]);
    const cling_stats now = stats();
    const struct mallinfo2 info = mallinfo2();
    CHECK(now.live_objects == count);
    CHECK(now.live_bytes == bytes);
    CHECK(info.uordblks + info.hblkhd == bytes);
    CHECK(info.arena == info.uordblks + info.fordblks);
    CHECK((size_t)mallinfo().uordblks == bytes);
  }
}

static void trim(char** words) {
  (void)words;
  // Enough for the call to prove busy, and to fill buckets.
  for (size_t i = 0; i < 128; ++i) objects[i] = memset(malloc(4000), 1, 4000);
  for (size_t i = 0; i < 128; ++i) free(objects[i]);
  const cling_stats before = stats();
  CHECK(before.releasable_bytes >= 100000 && before.free_bytes >= before.releasable_bytes);
  CHECK(malloc_trim(0) == 1);
  const cling_stats after = stats();
  CHECK(after.free_bytes + 100000 <= before.free_bytes);
  CHECK(after.address_bytes == before.address_bytes && after.address_bytes <= after.reserved_bytes);
}

static void print_each_way(char** words) {
  (void)words;
  puts("<!-- The stream has its buffer now. -->");
  objects[0] = malloc(3 << 20);
  CHECK(malloc_info(1, stdout) == -1 && errno == EINVAL);
  CHECK(malloc_info(0, stdout) == 0);
  malloc_stats();
}

static void ask_with_other_sizes(char** words) {
  (void)words;
  objects[0] = malloc(1);
  struct {
    cling_stats known;
    uint64_t later;
  } space;
  memset(&space, 0xff, sizeof space);
  cling_get_stats(&space.known, sizeof space.known.live_objects);
  CHECK(space.known.live_objects == stats().live_objects && space.known.live_bytes == UINT64_MAX);
  cling_get_stats(&space.known, sizeof space);
  CHECK(space.later == 0);
}

static void* churn(void* unused) {
  const cling_pool pool = cling_pool_named("churn");
  for (int i = 0; i < ROUNDS; ++i) free(cling_pool_malloc(pool, 64));
  return unused;
}

static void fill_named_pools(char** words) {
  (void)words;
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; ++i) CHECK(pthread_create(&threads[i], NULL, churn, NULL) == 0);
  for (int i = 0; i < THREADS; ++i) CHECK(pthread_join(threads[i], NULL) == 0);

  for (size_t i = 0; i < 100; ++i) objects[i] = cling_pool_malloc(cling_pool_named("kept"), 48);
  for (size_t i = 0; i < 70; ++i) free(objects[i]);
  for (size_t size = 0; size < 20; ++size) free(cling_pool_malloc(cling_pool_named("mixed"), size));
  objects[0] = realloc(cling_pool_malloc(cling_pool_named("grown"), 16), 1 << 20);
  CHECK(cling_pool_malloc(cling_pool_named("failed"), SIZE_MAX / 2) == NULL);
}

static void name_pools(char** words) {
  for (; *words; ++words) objects[0] = cling_pool_malloc(cling_pool_named(*words), 1);
}

static void write_now(char** words) {
  name_pools((char*[]){"early", NULL});
  puts(cling_write_profile(words[0]) == 0 ? "written" : strerror(errno));
  name_pools((char*[]){"late", NULL});
}

// Each child has a profile of another length.
static void fork_and_wander(char** words) {
  (void)words;
  CHECK(chdir("/") == 0);
  for (int child = 1; child <= 8; ++child) {
    if (fork() != 0) continue;
    for (int i = 0; i < 200 * child; ++i)
      objects[0] = cling_pool_malloc(cling_pool_keyed((char*)objects + i), 1);
    exit(0);
  }
  while (wait(NULL) > 0) continue;
  _exit(0);
}

static void close_standard_error(void) { fclose(stderr); }

static void exit_like_coreutils(char** words) {
  atexit(close_standard_error);
  exit(atoi(words[0]));
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(char** words);
  } kScenarios[] = {
      {"random", follow_random_calls},
      {"trim", trim},
      {"print", print_each_way},
      {"sizes", ask_with_other_sizes},
      {"pools", fill_named_pools},
      {"names", name_pools},
      {"write", write_now},
      {"fork", fork_and_wander},
      {"exit", exit_like_coreutils},
  };
  for (size_t i = 0; argc > 1 && i < sizeof kScenarios / sizeof *kScenarios; ++i)
    if (strcmp(argv[1], kScenarios[i].name) == 0) return kScenarios[i].run(argv + 2), 0;
  return 98;
}
