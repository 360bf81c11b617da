// Threads and a signal handler pass dangling pointers around. None ever meets another object.
// RUN: %cc %refcount -O2 %s %link -o %t && %t 1 && %t 3
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>

#include "../../plugin/inputs/pools.h"

enum { kSlots = 2048, kSteps = 300000 };

// A freed object keeps its number, so a pointer that finds another one has met a new object.
struct Object {
  unsigned number;
  char filling[200];
};
// A thread takes an entry by its flag. Neighbours share cards, and so race to open them.
struct Entry {
  struct Object* object;
  unsigned number;
  int is_taken;
};

static struct Entry* entries;
static unsigned objects_made;

static struct Entry* try_take(unsigned* seed) {
  struct Entry* entry = &entries[rand_r(seed) % kSlots];
  if (__atomic_exchange_n(&entry->is_taken, 1, __ATOMIC_ACQUIRE)) return NULL;
  EXPECT(entry->object == NULL || entry->object->number == entry->number);
  return entry;
}

static void give_back(struct Entry* entry) {
  if (entry != NULL) __atomic_store_n(&entry->is_taken, 0, __ATOMIC_RELEASE);
}

static void copy(unsigned* seed) {
  struct Entry* from = try_take(seed);
  struct Entry* to = try_take(seed);
  if (from != NULL && to != NULL) {
    to->object = from->object;
    to->number = from->number;
  }
  give_back(from);
  give_back(to);
}

static void on_timer(int number) {
  static _Thread_local unsigned seed = 1;
  for (int i = 0; i < 20; ++i) copy(&seed);
}

static void* work(void* first_seed) {
  unsigned seed = *(unsigned*)first_seed;
  for (int step = 0; step < kSteps; ++step) {
    struct Object* object = malloc(sizeof(*object));
    object->number = __atomic_add_fetch(&objects_made, 1, __ATOMIC_RELAXED);
    struct Entry* entry = step % 4 == 0 ? try_take(&seed) : NULL;
    if (entry != NULL) {
      entry->object = object;
      entry->number = object->number;
    }
    give_back(entry);
    free(object);
    if (step % 4 == 1) copy(&seed);
  }
  return NULL;
}

int main(int count, char** words) {
  entries = calloc(kSlots, sizeof(*entries));
  signal(SIGVTALRM, on_timer);
  setitimer(ITIMER_VIRTUAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
  unsigned seeds[] = {1, 2, 3};
  pthread_t threads[3];
  for (int i = 1; i < atoi(words[1]); ++i) pthread_create(&threads[i], NULL, work, &seeds[i]);
  work(seeds);
  for (int i = 1; i < atoi(words[1]); ++i) pthread_join(threads[i], NULL);
  return 0;
}
