// Handlers and seccomp filters last as long as the process, so tests that set one run in a child.
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csetjmp>
#include <cstring>
#include <fstream>
#include <functional>
#include <set>

#include "guard/faults.h"
#include "guard/guard_pages.h"
#include "old_kernel.h"
#include "os/pages.h"
#include "support/random.h"

// sigset, sigignore and siginterrupt are obsolete, and programs still call them.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace cling::guard {
namespace {

using os::Sharing;

const size_t kPage = os::page_size();

Extent map_pages(size_t count, int sharing = MAP_PRIVATE) {
  void* start =
      mmap(nullptr, count * kPage, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
  std::memset(start, 1, count * kPage);
  return Extent::at(address_of(start), count * kPage);
}

Extent page(Extent pages, size_t index) { return Extent::at(pages.begin + index * kPage, kPage); }
volatile char& byte_at(uintptr_t address) { return *pointer_to<volatile char>(address); }

size_t mapping_count() {
  std::ifstream maps("/proc/self/maps");
  return std::count(std::istreambuf_iterator<char>(maps), {}, '\n');
}

int status_of(const std::function<void()>& body) {
  const pid_t child = fork();
  if (child == 0) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    body();
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status & ~WCOREFLAG;
}

void in_child(const std::function<void()>& body) { EXPECT_EQ(status_of(body), 0); }

TEST(GuardPages, RegionsCostNoMappingAndComeBackZero) {
  if (!has_regions(Sharing::kPrivate)) GTEST_SKIP() << "this kernel has no guard regions";
  GuardPages guards(0);
  const Extent pages = map_pages(200);
  const size_t before = mapping_count();
  for (size_t index = 1; index < 200; index += 2)
    ASSERT_EQ(guards.install(page(pages, index)), Guard::kRegion);
  EXPECT_EQ(mapping_count(), before);
  for (size_t index = 0; index < 200; ++index)
    EXPECT_EQ(os::is_readable(page(pages, index).begin), index % 2 == 0);
  ASSERT_TRUE(guards.remove(pages, Guard::kRegion));
  for (size_t index = 0; index < 200; ++index)
    EXPECT_EQ(+byte_at(page(pages, index).begin), index % 2 == 0 ? 1 : 0);
}

TEST(GuardPages, SharedPagesKeepTheirContents) {
  GuardPages guards(1, Sharing::kShared);
  const Extent pages = map_pages(1, MAP_SHARED);
  const Guard guard = guards.install(pages);
  EXPECT_EQ(guard, has_regions(Sharing::kShared) ? Guard::kRegion : Guard::kProtection);
  EXPECT_FALSE(os::is_readable(pages.begin));
  ASSERT_TRUE(guards.remove(pages, guard));
  EXPECT_EQ(+byte_at(pages.begin), 1);
}

TEST(GuardPages, FallbackKeepsToItsBudget) {
  in_child([] {
    ASSERT_TRUE(refuse_guard_regions());
    GuardPages guards(2);
    const Extent pages = map_pages(6);
    EXPECT_EQ(guards.install(page(pages, 0)), Guard::kProtection);
    EXPECT_EQ(guards.install(page(pages, 2)), Guard::kProtection);
    EXPECT_EQ(guards.install(page(pages, 4)), Guard::kNone);
    EXPECT_FALSE(os::is_readable(page(pages, 2).begin));
    EXPECT_TRUE(os::is_readable(page(pages, 4).begin));
    ASSERT_TRUE(guards.remove(page(pages, 2), Guard::kProtection));
    EXPECT_EQ(+byte_at(page(pages, 2).begin), 0);
    EXPECT_EQ(guards.install(page(pages, 4)), Guard::kProtection);
  });
}

TEST(GuardPages, FailureOnPartlyLockedPagesLeavesNoGuard) {
  const Extent pages = map_pages(2);
  ASSERT_EQ(mlock(pointer_to(page(pages, 1).begin), kPage), 0);
  EXPECT_EQ(GuardPages(0).install(pages), Guard::kNone);
  EXPECT_TRUE(os::is_readable(pages.begin));
  EXPECT_EQ(GuardPages(1).install(pages), Guard::kProtection);
  EXPECT_FALSE(os::is_readable(page(pages, 1).begin));
}

TEST(GuardPages, RemovalSurvivesALaterSandbox) {
  in_child([] {
    GuardPages guards(1);
    const Extent pages = map_pages(1);
    const Guard guard = guards.install(pages);
    ASSERT_TRUE(refuse_guard_regions());
    ASSERT_TRUE(guards.remove(pages, guard));
    EXPECT_EQ(+byte_at(pages.begin), 0);
  });
}

// Faults

Extent closed_page() {
  const Extent pages = map_pages(1);
  EXPECT_TRUE(os::close(pages));
  return pages;
}

Extent ours;
Access last_access;

bool mend_ours(const Access& access) {
  if (!ours.contains(access.address)) return false;
  last_access = access;
  errno = EDOM;
  return os::open(ours);
}

// Runs `body` without the handler and with it: it must end in the same, given way.
void expect_unchanged(int status, const std::function<void()>& body) {
  EXPECT_EQ(status_of(body), status) << "without the handler";
  EXPECT_EQ(status_of([&] { watch_faults(mend_ours), body(); }), status) << "with the handler";
}

sigjmp_buf recovery;
siginfo_t seen;
sigset_t mask_in_handler;
uintptr_t stack_in_handler;

void recover(int, siginfo_t* info, void*) {
  seen = *info;
  sigprocmask(SIG_SETMASK, nullptr, &mask_in_handler);
  stack_in_handler = address_of(__builtin_frame_address(0));
  siglongjmp(recovery, 1);
}

void recover_plainly(int) { siglongjmp(recovery, 1); }

void set_recovery(unsigned flags = 0) {
  SignalAction action{};
  action.sa_sigaction = recover;
  action.sa_flags = static_cast<int>(SA_SIGINFO | flags);
  sigaddset(&action.sa_mask, SIGUSR1);
  sigaction(SIGSEGV, &action, nullptr);
}

bool reaches_program(uintptr_t address) {
  if (sigsetjmp(recovery, 1) != 0) return true;
  byte_at(address) = 1;
  return false;
}

TEST(Faults, ClientSeesTheAccessAndMayMendIt) {
  in_child([] {
    watch_faults(mend_ours);
    for (const bool is_write : {false, true}) {
      ours = closed_page();
      errno = 0;
      if (is_write) byte_at(ours.begin + 5) = 1;
      EXPECT_EQ(+byte_at(ours.begin + 5), 1);
      std::atomic_signal_fence(std::memory_order_seq_cst);
      EXPECT_EQ(errno, 0);
      EXPECT_EQ(last_access.address, ours.begin + 5);
      EXPECT_EQ(last_access.is_write, is_write);
    }
  });
}

TEST(Faults, EveryClientIsAskedNewestFirst) {
  in_child([] {
    static volatile bool was_first;
    watch_faults(mend_ours);
    watch_faults([](const Access&) { return was_first = last_access.address == 0, false; });
    ours = closed_page();
    byte_at(ours.begin) = 1;
    EXPECT_TRUE(was_first);
  });
}

TEST(Faults, NothingIsInstalledWithoutAClient) {
  in_child([] {
    EXPECT_EQ(os::fault_action().sa_handler, SIG_DFL);
    set_recovery();
    EXPECT_EQ(os::fault_action().sa_sigaction, recover);
  });
}

TEST(Faults, EveryWayToSetAHandlerKeepsBoth) {
  const std::function<void()> setters[] = {
      [] { set_recovery(); },
      [] { set_recovery(SA_RESETHAND); },
      [] { signal(SIGSEGV, recover_plainly); },
      [] { ssignal(SIGSEGV, recover_plainly); },
      [] { sysv_signal(SIGSEGV, recover_plainly); },
      [] { __sysv_signal(SIGSEGV, recover_plainly); },
      [] { sigset(SIGSEGV, recover_plainly); },
      [] { signal(SIGSEGV, recover_plainly), siginterrupt(SIGSEGV, 1); },
  };
  for (const auto& set : setters) {
    for (const bool is_set_first : {false, true}) {
      in_child([&] {
        if (is_set_first) set();
        watch_faults(mend_ours);
        if (!is_set_first) set();
        ours = closed_page();
        EXPECT_FALSE(reaches_program(ours.begin));
        EXPECT_TRUE(reaches_program(closed_page().begin));
      });
    }
  }
}

TEST(Faults, ProgramReadsBackItsOwnAction) {
  expect_unchanged(0, [] {
    SignalAction action{};
    sigaction(SIGSEGV, nullptr, &action);
    EXPECT_EQ(action.sa_handler, SIG_DFL);
    EXPECT_EQ(action.sa_flags & SA_SIGINFO, 0);
    set_recovery(SA_RESETHAND | SA_ONSTACK);
    const SignalAction first = action;
    sigaction(SIGSEGV, &first, &action);
    EXPECT_EQ(action.sa_sigaction, recover);
    EXPECT_EQ(action.sa_flags & (SA_SIGINFO | SA_RESETHAND | SA_ONSTACK | SA_RESTART),
              SA_SIGINFO | SA_RESETHAND | SA_ONSTACK);
    EXPECT_TRUE(sigismember(&action.sa_mask, SIGUSR1));
    EXPECT_EQ(signal(SIGSEGV, recover_plainly), SIG_DFL);
    EXPECT_EQ(signal(SIGSEGV, SIG_ERR), SIG_ERR);
    EXPECT_EQ(errno, EINVAL);
    EXPECT_EQ(sigset(SIGSEGV, SIG_HOLD), recover_plainly);
    EXPECT_EQ(sigset(SIGSEGV, SIG_DFL), SIG_HOLD);
  });
}

TEST(Faults, HandlerGetsItsDetailsMaskAndStack) {
  for (const unsigned flags : {0, SA_NODEFER, SA_ONSTACK}) {
    expect_unchanged(0, [flags] {
      const Extent other_stack = map_pages(16);
      const stack_t stack{pointer_to(other_stack.begin), 0, other_stack.size()};
      sigaltstack(&stack, nullptr);
      set_recovery(flags);
      const uintptr_t address = closed_page().begin + 3;
      EXPECT_TRUE(reaches_program(address));
      EXPECT_EQ(address_of(seen.si_addr), address);
      EXPECT_EQ(seen.si_code, SEGV_ACCERR);
      EXPECT_TRUE(sigismember(&mask_in_handler, SIGUSR1));
      EXPECT_EQ(sigismember(&mask_in_handler, SIGSEGV), flags != SA_NODEFER);
      EXPECT_EQ(other_stack.contains(stack_in_handler), flags == SA_ONSTACK);
    });
  }
}

TEST(Faults, DefaultActionStillKills) {
  expect_unchanged(SIGSEGV, [] { byte_at(closed_page().begin) = 1; });
  expect_unchanged(SIGSEGV, [] { byte_at(uintptr_t{1} << 63) = 1; });
  expect_unchanged(SIGSEGV, [] { raise(SIGSEGV); });
  expect_unchanged(SIGSEGV, [] { kill(getpid(), SIGSEGV); });
}

TEST(Faults, IgnoringStopsOnlySentSignals) {
  expect_unchanged(0, [] { sigignore(SIGSEGV), raise(SIGSEGV); });
  expect_unchanged(SIGSEGV, [] {
    sigignore(SIGSEGV);
    byte_at(closed_page().begin) = 1;
  });
}

TEST(Faults, OneShotHandlerRunsOnce) {
  expect_unchanged(SIGSEGV, [] {
    set_recovery(SA_RESETHAND);
    if (reaches_program(closed_page().begin)) reaches_program(closed_page().begin);
  });
}

// Python's subprocess module does this.
TEST(Faults, ChildOfVforkCannotChangeItsParentsAction) {
  expect_unchanged(0, [] {
    set_recovery();
    // NOLINTNEXTLINE(bugprone-unsafe-functions)
    if (vfork() == 0) {
      signal(SIGSEGV, SIG_DFL);
      _exit(0);
    }
    EXPECT_TRUE(reaches_program(closed_page().begin));
  });
}

TEST(Faults, HandlerWorksAfterTheStandInsRunOut) {
  expect_unchanged(0, [] {
    for (uintptr_t fake = 4096; fake < 4096 + 100; ++fake)
      signal(SIGSEGV, reinterpret_cast<sighandler_t>(fake));
    set_recovery();
    EXPECT_TRUE(reaches_program(closed_page().begin));
  });
}

// Random numbers

// The first and last words of the published ChaCha8 block for a key and nonce of zero.
TEST(Random, IsChaCha8) {
  Random random(Random::Key{});
  std::array<uint32_t, 16> block{};
  for (size_t index = block.size(); index-- > 0;) block[index] = random.next<uint32_t>();
  EXPECT_EQ(block[0], 0x2fef003eU);
  EXPECT_EQ(block[1], 0xd6405f89U);
  EXPECT_EQ(block[15], 0x42fe0c0eU);
  EXPECT_NE(random.next<uint32_t>(), block[15]);
}

TEST(Random, SeedsDifferEvenWithoutGetrandom) {
  const auto expect_distinct_seeds = [] {
    std::set<uint64_t> values;
    for (int count = 0; count < 100; ++count) {
      Random random;
      random.seed();
      values.insert(random.next<uint64_t>());
    }
    EXPECT_EQ(values.size(), 100);
  };
  expect_distinct_seeds();
  in_child([&] {
    ASSERT_TRUE(refuse_call(SYS_getrandom, 0, ENOSYS));
    expect_distinct_seeds();
  });
}

}  // namespace
}  // namespace cling::guard
