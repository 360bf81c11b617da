// Waits that a program makes with its own instructions.
#include "hosts/waits.h"

namespace {

struct Inline {
  // It also checks that the call changes no register that the kernel preserves.
  template <long kNumber, class... Arguments>
  static int call(Arguments... arguments) {
    const std::array<long, 6> given{(long)arguments...};  // NOLINT(google-readability-casting)
    std::array<long, 6> kept = given;
    register long r10 asm("r10") = given[3];
    register long r8 asm("r8") = given[4];
    register long r9 asm("r9") = given[5];
    double in_vector = 0.5;
    long result = 0;
    asm volatile("mov %[number], %%eax; syscall"
                 : "=&a"(result), "+D"(kept[0]), "+S"(kept[1]), "+d"(kept[2]), "+r"(r10), "+r"(r8),
                   "+r"(r9), "+x"(in_vector)
                 : [number] "i"(kNumber)
                 : "rcx", "r11", "memory");
    kept = {kept[0], kept[1], kept[2], r10, r8, r9};
    CHECK(kept == given && in_vector == 0.5, "system call %ld changed a register", kNumber);
    return result < 0 ? static_cast<int>(-result) : 0;
  }
};

constexpr Wait kOtherWaits[] = {
    {"poll", [](int ms) { return Inline::call<SYS_poll>(0, 0, ms); }, 0},
    {"select",
     [](int ms) { return Inline::call<SYS_select>(0, 0, 0, 0, temporary(timeval_of(ms))); }, 0},
    {"io_getevents",
     [](int ms) {
       long context = 0;
       if (Inline::call<SYS_io_setup>(1, &context) != 0) skip("no asynchronous I/O here");
       return Inline::call<SYS_io_getevents>(context, 1, 1, temporary(std::array<long, 4>{}),
                                             temporary(span_of(ms)));
     },
     0},
    // libc's own call of read.
    {"fgetc", [](int ms) { return error_of(fgetc(fdopen(silent_socket(SO_RCVTIMEO, ms), "r"))); },
     EAGAIN},
};

constexpr Wait kWaitOnRing[] = {
    {"io_uring_enter",
     [](int ms) {
       constexpr int kGetEventsWithExtension = 1 | 8;
       const long ring = syscall(SYS_io_uring_setup, 1, temporary(std::array<int, 30>{}));
       const timespec limit = span_of(ms);
       const std::array<const void*, 3> extension{nullptr, nullptr, &limit};
       const int error = Inline::call<SYS_io_uring_enter>(ring, 0, 1, kGetEventsWithExtension,
                                                          &extension, sizeof(extension));
       if (ring < 0 || error == EINVAL) skip("no io_uring with time limits here");
       return error;
     },
     ETIME},
};

}  // namespace

CASE(scan_leaves_raw_waits_whole) {
  expect_whole(kWaitsByNumber<Inline>);
  expect_ended_only_by_own_signal(kWaitsByNumber<Inline>);
}

CASE(scan_leaves_rarer_raw_waits_whole) {
  expect_whole(kOtherWaits, 100);
  expect_whole(kWaitOnRing, 100);
}

// The unwinder has to pass the frames in which the wait goes on.
CASE(scan_before_a_wait_within_libc_is_cancelled) {
  static std::atomic<bool> has_unwound = false;
  struct Unwound {
    ~Unwound() { has_unwound = true; }
  };
  std::thread thread([] {
    const Unwound unwound;
    fgetc(fdopen(silent_socket(SO_RCVTIMEO, 1'000'000), "r"));
  });
  for (int round = 0; round < 5; ++round) usleep(5000), scan_once();
  pthread_cancel(thread.native_handle());
  thread.join();
  CHECK(has_unwound, "the thread's destructors have not run");
}
