// usage: sealing write ADDRESS | sealing work | sealing idle
//
// The last two print some addresses and wait, so that the test can read this process's memory.
// Before any library starts, CROWD=1 takes the addresses below them, THREADS=1 starts busy threads,
// and REFUSE=1 makes mprotect(PROT_READ) fail. REFUSE=late does that in main.
#define _GNU_SOURCE
#include <errno.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void refuse_read_only(void) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PROT_READ, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
    _exit(2);
}

static void* keep_busy(void* unused) {
  for (int turn = 0; turn < 20000; ++turn) {
    free(malloc(turn % 100));
    signal(SIGUSR1, SIG_IGN);
  }
  return NULL;
}

static void before_libraries(int count, char** arguments, char** environment) {
  for (; *environment != NULL; ++environment) {
    if (strcmp(*environment, "REFUSE=1") == 0) refuse_read_only();
    pthread_t thread;
    for (int left = strcmp(*environment, "THREADS=1") == 0 ? 3 : 0; left > 0; --left)
      pthread_create(&thread, NULL, keep_busy, NULL);
    if (strcmp(*environment, "CROWD=1") == 0 &&
        mmap(NULL, (size_t)1 << 41, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
      _exit(2);
  }
}
__attribute__((used, section(".preinit_array"))) static void* const early = before_libraries;

// In the module that has the allocator.
static uintptr_t bias;
static void* thread_variables;

static int find_cling(struct dl_phdr_info* module, size_t size, void* is_first) {
  if (*(int*)is_first || strstr(module->dlpi_name, "libcling") != NULL) {
    bias = module->dlpi_addr;
    thread_variables = module->dlpi_tls_data;
  }
  *(int*)is_first = 0;
  return 0;
}

static void on_fault(int number) { signal(number, SIG_DFL); }

static void* churn(void* unused) {
  static __thread void* objects[500];
  for (size_t turn = 0; turn < 5000; ++turn) {
    free(objects[turn % 500]);
    objects[turn % 500] = malloc(turn % 100 == 0 ? 100000 : turn % 700 + 1);
  }
  return NULL;
}

static void* linger(void* unused) {
  for (;;) pause();
}

static void work(void) {
  signal(SIGSEGV, on_fault);
  pthread_t thread;
  pthread_create(&thread, NULL, churn, NULL);
  churn(NULL);
  pthread_join(thread, NULL);
  pthread_create(&thread, NULL, linger, NULL);
  if (fork() == 0) _exit(0);
  wait(NULL);
  pclose(popen("true", "r"));  // NOLINT(bugprone-command-processor)
  // It takes further leaves of the block map.
  free(malloc((size_t)3 << 29));
  malloc_trim(0);
}

int main(int count, char** arguments) {
  int is_first = 1;
  dl_iterate_phdr(find_cling, &is_first);
  if (getenv("REFUSE") != NULL) refuse_read_only();
  void* object = malloc(40);
  if (strcmp(arguments[1], "write") == 0) {
    volatile char* byte = (char*)bias + strtoul(arguments[2], NULL, 0);
    const char value = *byte;
    write(1, "read\n", 5);
    *byte = value;
    return 0;
  }
  if (strcmp(arguments[1], "work") == 0) work();
  printf("%lx %lx %lx %lx\n", bias, (uintptr_t)thread_variables, (uintptr_t)object,
         (uintptr_t)stdout);
  fflush(stdout);
  getchar();
  return 0;
}
