// Runs the scenes that its arguments name. Every size is a multiple of 16.

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "cling.h"

#define SCENE [[gnu::noinline]] static void

template <class T>
static T* opaque(T* pointer) {
  asm volatile("" : "+r"(pointer) : : "memory");
  return pointer;
}

struct Node {
  Node* next;
  Node* other;
  long payload[4];
};

static void* volatile kept[64];
static int kept_count;
static void keep(void* pointer) { kept[kept_count++] = pointer; }
static const char* argument;
static std::atomic<int> ready;

static pthread_t start(void* (*function)(void*)) {
  pthread_t thread;
  pthread_create(&thread, nullptr, function, nullptr);
  return thread;
}

[[gnu::noinline]] static Node* make_list(long length) {
  Node* head = nullptr;
  while (length-- > 0) head = opaque(new Node{head, nullptr, {}});
  return head;
}

namespace shop {
struct Till {
  [[gnu::noinline]] static void forget(int) { opaque(malloc(4000)); }
};
}  // namespace shop

SCENE small() { opaque(malloc(32)); }
SCENE method() { shop::Till::forget(1); }
SCENE empty() { opaque(malloc(0)); }
SCENE large() { opaque(malloc(4 << 20)); }
SCENE list() { make_list(atol(argument)); }
SCENE kept_list() { keep(make_list(atol(argument))); }

SCENE many() {
  for (int round = 0; round < 1000; ++round) {
    void* object = opaque(malloc(64));
    if (round % 2 == 0) free(object);
  }
}

SCENE cycle() {
  Node* head = make_list(3);
  head->next->next->next = head;
  opaque(head);
}

// The holder is the youngest, and points into the middle of the cycle.
SCENE held_cycle() {
  Node* head = make_list(3);
  head->next->next->next = head;
  opaque(new Node{head->next, nullptr, {}});
}

SCENE parent() { opaque(new Node*[20]{make_list(2)}); }

SCENE behind_freed() {
  Node* head = opaque(make_list(2));
  keep(head);
  delete head;
}

// Its neighbour starts where it ends, and it is all zeroes, as the header of an empty array is.
SCENE beside_kept() {
  for (int round = 0; round < 2; ++round) kept[63] = opaque(calloc(1, 16));
}

// As a vector has, there is a pointer to the end of its neighbour.
SCENE after_end_pointer() {
  for (int round = 0; round < 2; ++round) {
    char* object = static_cast<char*>(opaque(malloc(atol(argument))));
    if (round > 0) continue;
    keep(object);
    keep(object + atol(argument));
  }
}

SCENE in_ended_thread() {
  const auto work = [](void*) -> void* {
    void* volatile copies[64];
    copies[0] = malloc(80);
    for (auto& copy : copies) copy = copies[0];
    return nullptr;
  };
  pthread_join(start(work), nullptr);
}

[[gnu::noinline]] static void lose_deep() {
  void* volatile copies[4096];
  copies[0] = malloc(96);
  copies[1] = copies[0];
}

SCENE below_sleeping_thread() {
  start([](void*) -> void* {
    lose_deep();
    // The same calls again, so that registers and the frames of malloc forget the first.
    free(opaque(malloc(96)));
    keep(malloc(96));
    ready = 1;
    for (;;) pause();
  });
  while (ready == 0) usleep(1000);
}

struct Plain {
  ~Plain() { opaque(this); }
};
struct Wide {
  ~Wide() { opaque(this); }
  long double value;
};

SCENE odd_pointers() {
  keep(static_cast<char*>(malloc(64)) + 63);
  keep(malloc(0));
  volatile size_t none = 0;
  keep(new Plain[none]);
  for (int round = 0; round < 3; ++round) keep(new Wide[none]);
  static thread_local void* volatile own = malloc(16);
  opaque(own);
}

SCENE own_mappings() {
  const int file = memfd_create("scene", 0);
  if (ftruncate(file, 4096) != 0) abort();
  const auto store = [](int flags, int descriptor) {
    void* page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, flags, descriptor, 0);
    *static_cast<void* volatile*>(page) = malloc(32);
    return page;
  };
  store(MAP_PRIVATE | MAP_ANONYMOUS, -1);
  store(MAP_SHARED | MAP_ANONYMOUS, -1);
  store(MAP_SHARED, file);
  mprotect(store(MAP_PRIVATE | MAP_ANONYMOUS, -1), 4096, PROT_NONE);
}

SCENE odd_objects() {
  auto* sparse = static_cast<void* volatile*>(calloc(1, 1 << 30));
  sparse[100'000'000] = malloc(32);
  keep(const_cast<void**>(sparse));
  auto* closed = static_cast<void* volatile*>(aligned_alloc(4096, 8192));
  closed[1] = malloc(32);
  mprotect(const_cast<void**>(closed), 4096, PROT_NONE);
  keep(const_cast<void**>(closed));
}

SCENE libc_objects() {
  for (int round = 0; round < 100; ++round) atexit([] {});
  fopen("/dev/null", "w");
  setenv("SCENE", "1", 1);
  dlopen("no such library", RTLD_NOW);
  pthread_key_t key;
  for (int round = 0; round < 40; ++round) pthread_key_create(&key, nullptr);
  pthread_setspecific(key, malloc(16));
  pthread_join(start([](void*) -> void* { return dlopen("none either", RTLD_NOW); }), nullptr);
  start([](void*) { return malloc(16); });
  usleep(10'000);
}

static void call_plugin(const char* name) {
  reinterpret_cast<void (*)()>(dlsym(dlopen(argument, RTLD_NOW), name))();
}
SCENE keep_in_plugin() { call_plugin("keep_in_plugin"); }
SCENE lose_in_plugin() { call_plugin("lose_in_plugin"); }

SCENE holding_thread() {
  start([](void*) -> void* {
    void* volatile held = malloc(48);
    ++ready;
    for (;;) {
      pause();
      opaque(held);
    }
  });
  while (ready == 0) usleep(1000);
}

SCENE busy_threads() {
  holding_thread();
  for (int round = 0; round < 3; ++round) {
    start([](void*) -> void* {
      ++ready;
      for (size_t size = 16;; size = size % 400 + 16)
        free(opaque(realloc(opaque(malloc(size)), 2 * size)));
    });
  }
  while (ready < 4) usleep(1000);
}

SCENE exit_holding() {
  void* volatile held = malloc(32);
  opaque(held);
  exit(0);
}

SCENE exit_in_coroutine() {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {malloc(1 << 16), 0, 1 << 16};
  makecontext(&context, exit_holding, 0);
  setcontext(&context);
}

// Another handler comes again and again while the check runs.
SCENE exit_in_handler() {
  static char room[1 << 17];
  const stack_t stack{room, 0, sizeof room};
  sigaltstack(&stack, nullptr);
  struct sigaction action{};
  action.sa_flags = SA_ONSTACK;
  action.sa_handler = [](int) {
    char frame[1 << 14];
    memset(opaque(frame), 1, sizeof frame);
  };
  sigaction(SIGALRM, &action, nullptr);
  action.sa_handler = [](int) { exit_holding(); };
  sigaction(SIGTERM, &action, nullptr);
  ualarm(500, 500);
  raise(SIGTERM);
}

SCENE exit_in_thread() {
  void* volatile held = malloc(32);
  pthread_join(start([](void*) -> void* { exit(0); }), nullptr);
  free(held);
}

SCENE ask() { printf("%zd\n", cling_report_leaks()); }

SCENE ask_and_fork() {
  start([](void*) -> void* {
    for (;;) {
      cling_report_leaks();
      usleep(100);
    }
  });
  for (int round = 0; round < 10; ++round) {
    if (fork() == 0) _exit(cling_report_leaks() == SIZE_MAX ? 1 : 0);
    int status = 0;
    if (wait(&status) < 0 || status != 0) abort();
  }
}

// The child runs the remaining scenes.
SCENE in_child() {
  if (fork() == 0) return;
  int status = 0;
  wait(&status);
  printf("child %d\n", WEXITSTATUS(status));
  exit(0);
}

SCENE quit() { _exit(4); }
SCENE close_stderr() { fclose(stderr); }
SCENE close_stderr_at_exit() { atexit(close_stderr); }
SCENE move_away() {
  if (chdir("/") != 0) abort();
}
SCENE no_descriptors() {
  const rlimit limit{3, 3};
  setrlimit(RLIMIT_NOFILE, &limit);
}

SCENE forbid_processes() {
  sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const sock_fprog program{sizeof rules / sizeof *rules, rules};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
    abort();
}

static volatile sig_atomic_t child_signals;
SCENE watch_children() {
  signal(SIGCHLD, [](int) { child_signals = 1; });
}
SCENE show_process() {
  printf("signals %d, child %d, descriptor %d\n", child_signals,
         waitpid(-1, nullptr, WNOHANG | __WALL), dup(0));
}
SCENE say() { fprintf(stderr, "%s\n", argument); }

[[gnu::noinline]] static void touch_freed() {
  auto* object = static_cast<volatile char*>(malloc(32));
  free(opaque(const_cast<char*>(object)));
  *object = 1;  // The use after free.
}
SCENE use_freed() { touch_freed(); }
SCENE use_freed_too() {
  opaque(&ready);
  touch_freed();
}

SCENE free_twice() {
  void* object = malloc(32);
  free(opaque(object));
  free(opaque(object));
}

SCENE fail_while_main_ends() {
  start([](void*) -> void* {
    use_freed();
    return nullptr;
  });
  // The test sends a byte once it has seen the first line of the report.
  getchar();
}

#define NAMED(scene) {#scene, scene}
static const struct {
  const char* name;
  void (*run)();
} kScenes[] = {
    NAMED(small),
    NAMED(method),
    NAMED(empty),
    NAMED(large),
    NAMED(list),
    NAMED(kept_list),
    NAMED(many),
    NAMED(cycle),
    NAMED(held_cycle),
    NAMED(parent),
    NAMED(behind_freed),
    NAMED(beside_kept),
    NAMED(after_end_pointer),
    NAMED(in_ended_thread),
    NAMED(below_sleeping_thread),
    NAMED(odd_pointers),
    NAMED(own_mappings),
    NAMED(odd_objects),
    NAMED(libc_objects),
    NAMED(keep_in_plugin),
    NAMED(lose_in_plugin),
    NAMED(holding_thread),
    NAMED(busy_threads),
    NAMED(exit_holding),
    NAMED(exit_in_coroutine),
    NAMED(exit_in_handler),
    NAMED(exit_in_thread),
    NAMED(ask),
    NAMED(ask_and_fork),
    NAMED(in_child),
    NAMED(quit),
    NAMED(close_stderr),
    NAMED(close_stderr_at_exit),
    NAMED(move_away),
    NAMED(no_descriptors),
    NAMED(forbid_processes),
    NAMED(watch_children),
    NAMED(show_process),
    NAMED(say),
    NAMED(use_freed),
    NAMED(use_freed_too),
    NAMED(free_twice),
    NAMED(fail_while_main_ends),
};

// Each word is NAME or NAME=ARGUMENT.
int main(int argc, char** argv) {
  for (int index = 1; index < argc; ++index) {
    argument = argv[index];
    const char* name = strsep(const_cast<char**>(&argument), "=");
    void (*run)() = abort;
    for (const auto& scene : kScenes)
      if (strcmp(scene.name, name) == 0) run = scene.run;
    run();
  }
}
