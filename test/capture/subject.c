// Runs the commands that come on its standard input, and answers each with one line. It keeps its
// own account of what each of its sites holds.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define SITE __attribute__((noinline))

enum { kMostObjects = 1 << 17, kThreads = 12 };

static struct Entry {
  const char* site;
  char* object;
} entries[kMostObjects];
static _Atomic size_t entry_count;
static void* volatile sink;

static void keep(const char* site, void* object) {
  if (object == NULL) abort();
  entries[entry_count++] = (struct Entry){site, object};
}
#define KEEP(object) keep(__func__, object)

static void drop(const char* site, size_t one_in) {
  for (size_t index = 0, seen = 0; index < entry_count; ++index) {
    if (strcmp(entries[index].site, site) != 0 || seen++ % one_in != 0) continue;
    free(entries[index].object);
    entries[index].object = NULL;
  }
}

SITE void* xmalloc(size_t size) {
  void* object = malloc(size);
  if (object == NULL) abort();
  return object;
}

#define DEFINE_SITE(name, call)           \
  SITE void name(int count) {             \
    while (count-- > 0) {                 \
      KEEP(call);                         \
      __asm__ volatile("" : "+r"(count)); \
    }                                     \
  }

DEFINE_SITE(few, malloc(48))
DEFINE_SITE(many, malloc(48))
DEFINE_SITE(huge, malloc(5000000))
DEFINE_SITE(wrapped, xmalloc(100))
DEFINE_SITE(also_wrapped, xmalloc(100))
DEFINE_SITE(copied, strdup(__func__))
DEFINE_SITE(varied, malloc(1 + (size_t)random() % (4U << random() % 15)))
DEFINE_SITE(aligned, aligned_alloc(4096, 8192))
DEFINE_SITE(empty, malloc(0))
DEFINE_SITE(crossed, calloc(1, 72))
DEFINE_SITE(gone, memset(malloc(2000), 1, 2000))
DEFINE_SITE(written, memset(malloc(1000), 1, 1000))

SITE void grown(void) {
  char* object = malloc(24);
  for (size_t size = 50; size < 5000; size *= 2) object = realloc(object, size);
  KEEP(object);
}

SITE void marked(int count) {
  for (int number = 0; number < count; ++number) {
    char* object = malloc(64);
    snprintf(object, 64, "marked %d", number);
    KEEP(object);
  }
}

static void* cross(void* unused) {
  crossed(400);
  return unused;
}

static void fill(void) {
  few(10);
  many(1500);
  huge(1);
  wrapped(7);
  also_wrapped(3000);
  copied(5);
  varied(1500);
  aligned(20);
  empty(4);
  gone(2000);
  grown();
  pthread_t threads[kThreads];
  for (int index = 0; index < kThreads; ++index) pthread_create(&threads[index], NULL, cross, NULL);
  for (int index = 0; index < kThreads; ++index) pthread_join(threads[index], NULL);
  drop("many", 3);
  drop("varied", 3);
  drop("crossed", 2);
  drop("gone", 1);
}

static void* churn(void* seed_bits) {
  static _Atomic(void*) shared[4096];
  for (unsigned seed = (uintptr_t)seed_bits;;) {
    void* object = xmalloc(1 + (size_t)rand_r(&seed) % (8U << rand_r(&seed) % 17));
    free(__atomic_exchange_n((void**)&shared[rand_r(&seed) % 4096], object, __ATOMIC_ACQ_REL));
  }
  return NULL;
}

// The objects and usable bytes of a site, or else their addresses.
static void tell(const char* site, int lists) {
  size_t objects = 0;
  size_t bytes = 0;
  for (size_t index = 0; index < entry_count; ++index) {
    if (entries[index].object == NULL || strcmp(entries[index].site, site) != 0) continue;
    ++objects;
    bytes += malloc_usable_size(entries[index].object);
    if (lists) printf("%zu ", (size_t)entries[index].object);
  }
  if (!lists) printf("%zu %zu", objects, bytes);
}

static void spoil(uintptr_t address) {
  const uintptr_t page = (uintptr_t)getpagesize();
  mprotect((void*)(address / page * page), page, PROT_READ | PROT_WRITE);
  *(char*)address ^= 2;
}

static void use_plugin(const char* path) {
#ifndef IS_STATIC
  static void* plugin;
  if (*path == '\0') {
    dlclose(plugin);
  } else {
    plugin = dlopen(path, RTLD_NOW);
    void (*function)(void) = (void (*)(void))dlsym(plugin, "in_plugin");
    if (function != NULL) function();
  }
#endif
  sink = (void*)path;
}

static void* serve(void* unused) {
  char line[4096];
  while (fgets(line, sizeof line, stdin) != NULL) {
    char* argument = line + strcspn(line, " \n");
    *argument++ = '\0';
    argument[strcspn(argument, "\n")] = '\0';
    const int number = atoi(argument);
    pthread_t thread;
    if (strcmp(line, "fill") == 0) fill();
    if (strcmp(line, "wrapped") == 0) wrapped(number);
    if (strcmp(line, "written") == 0) written(number);
    if (strcmp(line, "marked") == 0) marked(number);
    if (strcmp(line, "halve") == 0) drop(argument, 2);
    if (strcmp(line, "tell") == 0) tell(argument, 0);
    if (strcmp(line, "list") == 0) tell(argument, 1);
    if (strcmp(line, "read") == 0) sink = memchr((void*)strtoul(argument, NULL, 10), 1, 5000000);
    if (strcmp(line, "spoil") == 0) spoil(strtoul(argument, NULL, 10));
    if (strcmp(line, "plugin") == 0) use_plugin(argument);
    if (strcmp(line, "churn") == 0) pthread_create(&thread, NULL, churn, (void*)(intptr_t)number);
    if (strcmp(line, "dumpable") == 0) prctl(PR_SET_DUMPABLE, number);
    if (strcmp(line, "chroot") == 0 && chroot(argument) != 0) abort();
    if (strcmp(line, "fork") == 0) {
      const pid_t child = fork();
      if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (;;) pause();
      }
      printf("%d", child);
    }
    puts("");
    fflush(stdout);
    if (strcmp(line, "end_thread") == 0) {
      pthread_create(&thread, NULL, serve, NULL);
      pthread_exit(NULL);
    }
  }
  _exit(0);
  return unused;
}

int main(void) {
  // Where Yama restricts debuggers, a process must opt in.
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  serve(NULL);
}
