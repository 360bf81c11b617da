// Memory use and integrity under load.
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "support/case.h"

static void* blocks[1 << 20];

// Call sites that differ in nothing but their address.
#define DEFINE_SITE(n)                                                 \
  OPAQUE static void site_##n(void** out, size_t count, size_t size) { \
    DISTINCT(n);                                                       \
    for (size_t i = 0; i < count; i++) out[i] = must(malloc(size));    \
  }
DEFINE_SITE(0)
DEFINE_SITE(1)
DEFINE_SITE(2)
DEFINE_SITE(3)
static void (*const sites[])(void**, size_t, size_t) = {site_0, site_1, site_2, site_3};

static void expect_peak_below(size_t limit) {
  CHECK(peak_rss() < limit, "RSS peaked at %zu MiB, the limit is %zu", peak_rss() / MIB,
        limit / MIB);
}

static pthread_t start(void* (*body)(void*), void* argument) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, body, argument) == 0, "cannot start a thread");
  return thread;
}

// Producer and consumer: about 1 GiB passes through a queue that holds a few MiB.

enum { kBatch = 4096, kBatches = 500 };
static pthread_barrier_t handover;

static void** batch(size_t number) { return blocks + number % 2 * kBatch; }

static void* consume(void* unused) {
  for (size_t number = 0; number < kBatches; number++) {
    pthread_barrier_wait(&handover);
    for (size_t i = 0; i < kBatch; i++) {
      CHECK(is_painted(batch(number)[i], 16, number * kBatch + i), "a message was damaged");
      free(batch(number)[i]);
    }
  }
  return unused;
}

CASE(producer_consumer) {
  pthread_barrier_init(&handover, NULL, 2);
  pthread_t consumer = start(consume, NULL);
  uint64_t random = 1;
  for (size_t number = 0; number < kBatches; number++) {
    for (size_t i = 0; i < kBatch; i++) {
      void* p = must(malloc(16 + next_random(&random) % 1024));
      batch(number)[i] = paint(p, 16, number * kBatch + i);
    }
    pthread_barrier_wait(&handover);
    expect_peak_below(64 * MIB);
  }
  pthread_join(consumer, NULL);
}

// Giving memory back

static void allocate_and_free(size_t site, size_t total, size_t size) {
  size_t count = total / size;
  sites[site](blocks, count, size);
  for (size_t i = 0; i < count; i++) touch_pages(blocks[i], size);
  CHECK(rss() > total / 10 * 9, "setup: only %zu MiB became resident", rss() / MIB);
  for (size_t i = 0; i < count; i++) free(blocks[i]);
}

// There is no malloc_trim, only half a second of light activity for any decay to act.
static void expect_burst_returned(size_t size) {
  allocate_and_free(0, GIB, size);
  for (int i = 0; i < 50 && rss() >= 128 * MIB; i++) {
    free(must(malloc(size)));
    usleep(10000);
  }
  CHECK(rss() < 128 * MIB, "%zu MiB are still resident", rss() / MIB);
}

CASE(burst_is_returned_small) { expect_burst_returned(KIB); }
CASE(burst_is_returned_medium) { expect_burst_returned(40 * KIB); }
CASE(burst_is_returned_large) { expect_burst_returned(4 * MIB); }

static void expect_phases_share_memory(size_t size) {
  for (size_t site = 0; site < COUNT(sites); site++) {
    allocate_and_free(site, 200 * MIB, size);
    expect_peak_below(400 * MIB);
  }
}

CASE(phases_small) { expect_phases_share_memory(256); }
CASE(phases_medium) { expect_phases_share_memory(40 * KIB); }
CASE(phases_large) { expect_phases_share_memory(4 * MIB); }

// Many call sites

static size_t kept;

OPAQUE static void keep(void* p) {
  blocks[kept] = paint(must(p), 48, kept);
  kept++;
}

#define X10(code) code code code code code code code code code code
#define THOUSAND_SITES X10(X10(X10(keep(malloc(48));)))

// NOLINTNEXTLINE(readability-function-size)
CASE(twenty_thousand_sites) {
  X10(THOUSAND_SITES THOUSAND_SITES)
  CHECK(kept == 20000, "setup: %zu sites ran", kept);
  expect_peak_below(32 * MIB);
  for (size_t i = 0; i < kept; i++) {
    CHECK(is_painted(blocks[i], 48, i), "object %zu was damaged", i);
    free(blocks[i]);
  }
}

// Growth

CASE(sparse_table_stays_sparse_when_it_moves) {
  enum { kSize = 256 * MIB, kStride = 3 * MIB + 4321 };
  char* table = must(calloc(1, kSize));
  for (size_t at = 0; at < kSize; at += kStride) table[at] = 1;
  table[kSize - 1] = 2;
  table = must(realloc(table, 3 * (size_t)kSize));
  CHECK(peak_rss() < kSize / 4, "the move made %zu MiB resident", peak_rss() / MIB);
  CHECK(table[kSize - 1] == 2, "the last byte was lost");
  table[kSize - 1] = 0;
  for (size_t at = 0; at < kSize; at += kStride) CHECK(table[at]-- == 1, "byte %zu was lost", at);
  CHECK(is_zero(table, kSize), "the move wrote where the table was zero");
}

// Huge pages for these would make each touch cost 2 MiB.
CASE(sparse_buffers_stay_sparse) {
  for (size_t size = 8 * MIB; size <= hide_size(512 * MIB); size *= 2) {
    char* buffer = must(malloc(size));
    for (size_t at = 0; at < size; at += MIB) buffer[at] = 1;
    free(hide(buffer));
  }
  CHECK(peak_rss() < 64 * MIB, "%zu MiB became resident", peak_rss() / MIB);
}

OPAQUE static void grow_table(void** table, size_t size) {
  site_0(table, 1, size);
  hide(table);
}

// These two callers' chains start alike, and only the first fills its tables.
CASE(sparse_tables_stay_sparse_beside_a_filled_one) {
  grow_table(blocks, hide_size(4 * MIB));
  free(paint(blocks[0], 4 * MIB, 1));
  for (size_t i = 0; i < hide_size(50); i++) {
    grow_table(&blocks[i], hide_size(16 * MIB));
    for (size_t at = 0; at < 16 * MIB; at += MIB) ((char*)blocks[i])[at] = 1;
  }
  CHECK(peak_rss() < 64 * MIB, "%zu MiB became resident", peak_rss() / MIB);
}

// The budget is in CPU time, so that a busy machine does not decide the outcome. Copying at each
// step would take hours. The modes that scan also read the buffer.
CASE(realloc_grows_to_1_gib) {
  const size_t step = 64 * KIB;
  const bool scans = has_option("quarantine") || has_option("detect") || has_option("refcount");
  const int seconds = scans ? 20 : 4;
  char* buffer = NULL;
  for (size_t size = 0; size < GIB; size += step) {
    buffer = must(realloc(buffer, size + step));
    touch_pages(buffer + size, step);
    paint(buffer + size, 64, size);
    if (size % MIB != 0) continue;
    CHECK(clock() < seconds * CLOCKS_PER_SEC, "%d s of CPU time reached only %zu MiB", seconds,
          size / MIB);
    expect_peak_below(GIB + GIB / 2);
  }
  expect_peak_below(GIB + GIB / 2);
  for (size_t at = 0; at < GIB; at += step)
    CHECK(is_painted(buffer + at, 64, at), "offset %zu lost", at);
  free(buffer);
}

// VmSize is blind to growth inside a reservation, so this counts the addresses handed out too.
static size_t addresses_used;

static void churn(uint64_t* random, size_t steps) {
  static bool seen[1 << 20];
  while (steps--) {
    void** slot = &blocks[next_random(random) % 20000];
    size_t size = random_size(random, 15);
    free(*slot);
    sites[next_random(random) % COUNT(sites)](slot, 1, size);
    touch_pages(*slot, size);
    bool* granule = &seen[(uintptr_t)*slot / (64 * KIB) % COUNT(seen)];
    if (!*granule) addresses_used += 64 * KIB;
    *granule = true;
  }
}

static void expect_flat(const char* what, size_t before, size_t after) {
  CHECK(after < before + 16 * MIB, "%s grew from %zu to %zu MiB", what, before / MIB, after / MIB);
}

CASE(steady_churn_stops_growing) {
  uint64_t random = 1;
  size_t warm_vm = 0, warm_rss = 0, warm_addresses = 0;
  for (size_t round = 0; round < hide_size(10); round++) {
    churn(&random, 150000);
    if (round < 3) {
      warm_vm = vm_size(), warm_rss = peak_rss(), warm_addresses = addresses_used;
      continue;
    }
    expect_flat("VmSize", warm_vm, vm_size());
    expect_flat("RSS", warm_rss, rss());
    expect_flat("address use", warm_addresses, addresses_used);
  }
}

static void expect_few_mappings(const char* when) {
  char text[4 * KIB];
  size_t count = 0;
  int fd = open("/proc/self/maps", O_RDONLY);
  for (ssize_t length; (length = read(fd, text, sizeof text)) > 0;)
    while (length--) count += text[length] == '\n';
  close(fd);
  CHECK(count > 0 && count < 65530 / 10, "%zu mappings %s", count, when);
}

CASE(mappings_stay_few) {
  const size_t count = 200000;
  for (size_t i = 0; i < count; i++) {
    sites[i % COUNT(sites)](&blocks[i], 1, 20 * KIB);
    if (i % 1000 != 0) continue;
    touch_pages(blocks[i], 20 * KIB);
    expect_peak_below(GIB + GIB / 2);
  }
  expect_few_mappings("with every block live");
  for (size_t i = 0; i < count; i++)
    if (i / COUNT(sites) % 2) free(blocks[i]);
  expect_few_mappings("with every other block freed");
}

// Random operations on a table that all threads share. CASE_SEED picks another sequence.

static struct Object {
  atomic_flag busy;
  char* start;
  size_t size;
  uint64_t seed;
} objects[4096];

static void* allocate_somehow(uint64_t* random, size_t size) {
  size_t alignment = (size_t)16 << next_random(random) % 10;
  void* p;
  switch (next_random(random) % 4) {
    case 0:
      p = must(calloc(1, size));
      CHECK(is_zero(p, size), "calloc of %zu bytes is dirty", size);
      return p;
    case 1:
      p = must(memalign(alignment, size));
      CHECK((uintptr_t)p % alignment == 0, "%p is not aligned to %zu", p, alignment);
      return p;
    default:
      sites[next_random(random) % COUNT(sites)](&p, 1, size);
      return p;
  }
}

static void expect_intact(const struct Object* it, size_t size) {
  CHECK(is_painted(it->start, size, it->seed), "a live block of %zu bytes was damaged", it->size);
}

static void* operate(void* state) {
  uint64_t random = *(uint64_t*)state;
  for (int step = 0; step < 10000; step++) {
    struct Object* it = &objects[next_random(&random) % COUNT(objects)];
    if (atomic_flag_test_and_set(&it->busy)) continue;
    size_t size = random_size(&random, next_random(&random) % 64 ? 13 : 21);
    if (it->start) expect_intact(it, it->size);
    if (it->start && next_random(&random) % 3 == 0) {
      it->start = must(realloc(it->start, size));
      expect_intact(it, size < it->size ? size : it->size);
    } else {
      free(it->start);
      it->start = allocate_somehow(&random, size);
    }
    it->size = size;
    it->seed = next_random(&random);
    paint(it->start, size, it->seed);
    atomic_flag_clear(&it->busy);
  }
  return NULL;
}

static int by_start(const void* a, const void* b) {
  uintptr_t x = (uintptr_t)((const struct Object*)a)->start;
  uintptr_t y = (uintptr_t)((const struct Object*)b)->start;
  return (x > y) - (x < y);
}

static void expect_no_overlap(void) {
  qsort(objects, COUNT(objects), sizeof *objects, by_start);
  uintptr_t end = 0;
  for (struct Object* it = objects; it < objects + COUNT(objects); it++) {
    if (!it->start) continue;
    CHECK((uintptr_t)it->start >= end, "two live blocks overlap at %p", it->start);
    end = (uintptr_t)it->start + malloc_usable_size(it->start);
    expect_intact(it, it->size);
  }
}

static void random_operations(size_t thread_count, int rounds) {
  const char* seed = getenv("CASE_SEED");
  uint64_t random = seed ? strtoull(seed, NULL, 0) : 1, states[8];
  pthread_t threads[COUNT(states)];
  while (rounds--) {
    for (size_t i = 0; i < thread_count; i++) {
      states[i] = next_random(&random);
      threads[i] = start(operate, &states[i]);
    }
    for (size_t i = 0; i < thread_count; i++) pthread_join(threads[i], NULL);
    expect_no_overlap();
  }
}

CASE(random_operations_1_thread) { random_operations(1, 20); }
CASE(random_operations_8_threads) { random_operations(8, 5); }
