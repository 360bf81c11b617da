// steps STEP[=ARGUMENT]...: does what daemons do, and what they should not, in the order given.
#include <cling.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

// NOLINTBEGIN(clang-analyzer-*,bugprone-*)
enum { kDescriptors = 1024, kNobody = 65534, kThreads = 16 };

static size_t size = 64;
static long rounds = 1;
static int crowd = 8;

#define EXPECT(condition) ((condition) ? (void)0 : (printf("line %d\n", __LINE__), exit(99)))

char* make(void) { return malloc(size); }
char* make_other(void) { return malloc(size); }

static char* freed(char* object) {
  memset(object, 1, size);
  free(object);
  return object;
}

void free_twice(void) { free(freed(make())); }
void read_freed(void) { (void)*(volatile char*)freed(make()); }
void read_other(void) { EXPECT(*(volatile char*)freed(make_other()) != 1); }
void jump(void) { ((void (*)(void))freed(make()))(); }
void realloc_inside(void) { EXPECT(realloc(make() + 1, size)); }
void free_foreign(void) { free(&size); }
void overflow(void) { make()[size + 8] = 1; }

void write_beside(void) {
  char* object = freed(make());
  object[(size_t)object % 4096 == 0 ? 1024 : -1] = 1;
}

void free_inside(void) {
  char* object = make();
  free(object + 1);
  free(object);
}

void realloc_freed(void) {
  char* object = realloc(freed(make()), 2 * size);
  EXPECT(object);
  memset(object, 1, 2 * size);
  free(object);
}

// The write must reach no object of another site, now or later.
void write_freed(void) {
  char* object = freed(make());
  char* others[crowd];
  for (int i = 0; i < crowd; i++) others[i] = calloc(1, size);
  errno = EDOM;
  memset(object, 2, size);
  EXPECT(errno == EDOM);
  for (int i = 0; i < crowd; i++) EXPECT(!memchr(others[i], 2, size)), free(others[i]);
}

// Nor may it show when the address is used again.
void write_then_calloc(void) {
  char* object = calloc(1, size);
  EXPECT(!memchr(object, 2, size));
  memset(freed(object), 2, size);
}

void free_twice_in_new_pool(void) {
  static const char* key;
  free(freed(cling_pool_malloc(cling_pool_keyed(++key), size)));
}

void write_read_only(void) {
  char* object = valloc(4096);
  mprotect(object, 4096, PROT_READ);
  *object = 1;
}

void smash_frame(void) {
  *(volatile size_t*)__builtin_frame_address(0) = 0x4141414141410;
  free_twice();
}
void damage_stack(void) { smash_frame(); }

static void (*action)(void);

static void* repeat(void* unused) {
  for (long i = 0; i < rounds; i++) action();
  return unused;
}

static void in_threads(int count) {
  pthread_t threads[kThreads];
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
  for (int i = 0; i < count; i++) EXPECT(!pthread_create(&threads[i], &attributes, repeat, NULL));
  for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
}

// The parent waits, and ends as its last child did.
static void fork_children(int count) {
  int status = 0;
  for (int i = 0; i < count; i++)
    if (fork() == 0) return;
  while (wait(&status) > 0) continue;
  exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

static char* victim;
void free_twice_on_signal(int unused) { free(victim); }

// With 2 KiB more than the kernel needs, above a guard page.
static void on_small_stack(void) {
  char* pages = mmap(NULL, 1 << 17, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages, 1 << 16, PROT_NONE);
  const stack_t stack = {pages + (1 << 16), 0, sysconf(_SC_MINSIGSTKSZ) + 2048};
  EXPECT(!sigaltstack(&stack, NULL));
  sigaction(SIGUSR1,
            &(struct sigaction){.sa_handler = free_twice_on_signal, .sa_flags = SA_ONSTACK}, NULL);
  victim = freed(make());
  raise(SIGUSR1);
}

static void filter(int call, unsigned answer) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, answer),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  EXPECT(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  EXPECT(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code}));
}

static void forbid_questions(void) {
  filter(SYS_gettid, SECCOMP_RET_KILL_PROCESS);
  filter(SYS_getpid, SECCOMP_RET_KILL_PROCESS);
  filter(SYS_prctl, SECCOMP_RET_KILL_PROCESS);
}

static void close_all(void) {
  for (int i = 0; i < kDescriptors; i++) close(i);
}

static void reuse_all(const char* path) {
  close_all();
  for (int i = 0; i < kDescriptors; i++) open(path, O_RDWR | O_CREAT, 0600);
}

static void print_peak(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  printf("%ld\n", usage.ru_maxrss);
}

static void no_memory(void) { setrlimit(RLIMIT_AS, &(struct rlimit){0, 0}); }

static void take(const char* step, const char* argument) {
#define STEP(name, ...) \
  if (!strcmp(step, #name)) return (void)(__VA_ARGS__)
#define BUG(name) STEP(name, action = name)
  BUG(free_twice);
  BUG(read_freed);
  BUG(read_other);
  BUG(write_freed);
  BUG(write_then_calloc);
  BUG(free_twice_in_new_pool);
  BUG(write_beside);
  BUG(write_read_only);
  BUG(free_inside);
  BUG(free_foreign);
  BUG(realloc_freed);
  BUG(realloc_inside);
  BUG(overflow);
  BUG(jump);
  BUG(damage_stack);
  STEP(go, repeat(NULL));
  STEP(threads, in_threads(atoi(argument)));
  STEP(small_stack, on_small_stack());
  STEP(size, size = atol(argument));
  STEP(crowd, crowd = atoi(argument));
  STEP(rounds, rounds = atol(argument));
  STEP(fork, fork_children(atoi(argument)));
  STEP(name, prctl(PR_SET_NAME, argument));
  STEP(pid, dprintf(1, "%d\n", getpid()));
  STEP(say, puts(argument));
  STEP(peak, print_peak());
  STEP(warm, free(make()));
  STEP(exit, exit(atoi(argument)));
  STEP(close_all, close_all());
  STEP(reuse_all, reuse_all(argument));
  STEP(reuse_stderr, close(2), open(argument, O_WRONLY | O_CREAT, 0600));
  STEP(append_stderr, freopen(argument, "a", stderr));
  STEP(chdir, EXPECT(!chdir(argument)));
  STEP(chroot, EXPECT(!chroot(argument) && !chdir("/")));
  STEP(setuid, EXPECT(!setuid(kNobody)));
  STEP(shell, EXPECT(!system(argument)));
  STEP(exec, execl("/bin/sh", "sh", "-c", argument, NULL));
  STEP(file_limit, setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}));
  STEP(no_memory, no_memory());
  STEP(refuse_open, filter(SYS_openat, SECCOMP_RET_ERRNO | EACCES));
  STEP(forbid_questions, forbid_questions());
  EXPECT(!"a known step");
}

int main(int argc, char** argv) {
  action = free_twice;
  for (int i = 1; i < argc; i++) {
    const char* step = strsep(&argv[i], "=");
    take(step, argv[i]);
  }
}
// NOLINTEND(clang-analyzer-*,bugprone-*)
