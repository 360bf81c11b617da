// pauses MIB: builds a table of that much in linked records, and then serves requests that free one
// and a half times as much. Prints two times in milliseconds: the longest for which a second
// thread, which never allocates, was held up, and the longest step of the thread that does.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { kRecordsPerEntry = 8, kRequestsPerChange = 8 };

struct Record {
  struct Record* next;
  long fields[14];
};

struct Watch {
  double last;
  double longest;
};

static atomic_bool is_over;

static void tick(struct Watch* watch) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  const double now = (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
  if (watch->last != 0 && now - watch->last > watch->longest) watch->longest = now - watch->last;
  watch->last = now;
}

static void* look_on(void* watch) {
  while (!is_over) tick(watch);
  return NULL;
}

static struct Record* make_entry(void) {
  struct Record* entry = NULL;
  for (int i = 0; i < kRecordsPerEntry; ++i) {
    struct Record* record = malloc(sizeof(*record));
    if (record == NULL) abort();
    *record = (struct Record){entry, {i}};
    entry = record;
  }
  return entry;
}

static void free_entry(struct Record* entry) {
  while (entry != NULL) {
    struct Record* next = entry->next;
    free(entry);
    entry = next;
  }
}

int main(int count, char** words) {
  const long mebibytes = count == 2 ? atol(words[1]) : 0;
  if (mebibytes <= 0) {
    fputs("usage: pauses MIB\n", stderr);
    return 2;
  }
  const size_t length = ((size_t)mebibytes << 20) / kRecordsPerEntry / sizeof(struct Record);
  // The last place is for the entries that do not last.
  struct Record* volatile* table = calloc(length + 1, sizeof(*table));
  struct Watch onlooker = {0, 0};
  struct Watch worker = {0, 0};
  pthread_t thread = 0;
  if (table == NULL || pthread_create(&thread, NULL, look_on, &onlooker) != 0) abort();

  for (size_t index = 0; index < length; ++index) {
    table[index] = make_entry();
    tick(&worker);
  }
  unsigned seed = 1;
  for (size_t request = 0; request < length + length / 2; ++request) {
    const size_t index = request % kRequestsPerChange == 0 ? rand_r(&seed) % length : length;
    free_entry(table[index]);
    table[index] = make_entry();
    tick(&worker);
  }
  is_over = 1;
  pthread_join(thread, NULL);
  printf("%.3f %.3f\n", onlooker.longest, worker.longest);
  return 0;
}
