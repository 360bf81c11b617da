// Whatever happens between two slices of a scan, a pointer that is there at its end is found.
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <vector>

#include "guard/old_kernel.h"
#include "heap/central.h"
#include "os/pages.h"
#include "os/processor.h"
#include "scan/probe.h"
#include "support/options.h"

namespace cling {
namespace {

constexpr size_t kHeapSize = 64 * kMiB;
const size_t kPage = os::page_size();

// It does not ask the product.
bool can_track_writes() {
  const auto faults = static_cast<int>(syscall(SYS_userfaultfd, O_CLOEXEC | 1));
  std::array<uint64_t, 3> handshake{0xaa, 1 << 15};
  const bool can = syscall(SYS_ioctl, faults, 0xc018aa3f, handshake.data()) == 0;
  close(faults);
  return can;
}

size_t count_descriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

class EarlyMarking : public testing::Test {
 protected:
  struct : Probe {
    bool is_concurrent() override { return true; }
  } probe;

  void SetUp() override {
    if (!can_track_writes()) GTEST_SKIP() << "this kernel or sandbox tracks no writes";
    options.scan_pause = 0;
    options.track_writes = TrackWrites::kAlways;
    first = pointer_to<char>(heap::central::take_addresses(kHeapSize, os::kHugePageSize).begin);
    last = first + kHeapSize - kPage;
    std::memset(first, 1, kHeapSize);
  }

  bool advance() {
    const os::Hold hold(scan::lock());
    const std::optional<scan::Outcome> outcome = scan::advance(probe, 0);
    EXPECT_TRUE(!outcome || outcome->complete);
    return outcome.has_value();
  }

  // Afterwards the first page has been read, and the last has not.
  void start_scan() {
    plant(first + 64, 60);
    plant(last + 64, 61);
    while (!probe.marks[60]) ASSERT_FALSE(advance());
    ASSERT_FALSE(probe.marks[61]);
  }

  bool ends_with_mark(size_t object) {
    while (!advance()) {
    }
    EXPECT_TRUE(probe.marks[61]);
    return probe.marks[object];
  }

  static void move(char* to, char* from) {
    plant(to, 1);
    std::memset(from, 0, sizeof(uintptr_t));
  }

  char* first = nullptr;
  char* last = nullptr;
};

TEST_F(EarlyMarking, StopReadsLittleOfAHeapThatIsNotWritten) {
  const uint64_t before = scan::statistics().scanned_bytes;
  start_scan();
  EXPECT_FALSE(ends_with_mark(1));
  EXPECT_GT(scan::statistics().scanned_bytes - before, kHeapSize);
  EXPECT_LT(scan::statistics().scanned_bytes - before, kHeapSize + kHeapSize / 4);
}

TEST_F(EarlyMarking, PointerMovesBehindTheScan) {
  plant(last, 1);
  start_scan();
  move(first, last);
  EXPECT_TRUE(ends_with_mark(1));
}

// A pointer that is written after the last pass has gone by is left for the stop to find.
TEST_F(EarlyMarking, StopReadsWhatWasWrittenLast) {
  struct Late : Probe {
    bool is_concurrent() override { return true; }
    // It is called just before each stop.
    void for_each_excluded(Callback<void(Extent)> /*visit*/) override {
      if (marks[60]) plant(place, 1);
    }
    char* place = nullptr;
  } late;
  late.place = first;
  plant(first + 64, 60);
  EXPECT_TRUE(late.finds(1));
}

TEST_F(EarlyMarking, PointerMovesOutOfTheHeap) {
  static std::array<char, sizeof(uintptr_t)> global alignas(uintptr_t);
  plant(last, 1);
  start_scan();
  move(global.data(), last);
  EXPECT_TRUE(ends_with_mark(1));
}

TEST_F(EarlyMarking, KernelWritesAPointer) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  plant(last, 1);
  start_scan();
  ASSERT_EQ(write(ends[1], last, 8), 8);
  std::memset(last, 0, 8);
  ASSERT_EQ(read(ends[0], first, 8), 8);
  EXPECT_TRUE(ends_with_mark(1));
}

TEST_F(EarlyMarking, PageMovesBehindTheScan) {
  char* source = last - kPage;
  plant(source, 1);
  start_scan();
  ASSERT_EQ(mremap(source, kPage, kPage, MREMAP_MAYMOVE | MREMAP_FIXED, first), first);
  EXPECT_TRUE(ends_with_mark(1));
}

TEST_F(EarlyMarking, PageIsDiscardedAndWrittenAgain) {
  start_scan();
  ASSERT_EQ(madvise(first, kPage, MADV_DONTNEED), 0);
  plant(first, 1);
  EXPECT_TRUE(ends_with_mark(1));
}

TEST_F(EarlyMarking, PageIsClosed) {
  plant(first + kPage, 1);
  plant(first + 2 * kPage, 2);
  ASSERT_EQ(mprotect(first + kPage, 2 * kPage, PROT_NONE), 0);
  start_scan();
  ASSERT_EQ(mprotect(first + kPage, kPage, PROT_READ), 0);
  EXPECT_TRUE(ends_with_mark(1));
  EXPECT_TRUE(probe.marks[2]);
}

TEST_F(EarlyMarking, HeapGrows) {
  start_scan();
  plant(pointer_to(heap::central::take_addresses(512 * kMiB, kMiB).begin), 1);
  EXPECT_TRUE(ends_with_mark(1));
}

TEST_F(EarlyMarking, ProgramReplacesEveryDescriptor) {
  start_scan();
  std::vector<int> replaced;
  for (int descriptor = 3; descriptor < 1024; ++descriptor)
    if (fcntl(descriptor, F_GETFD) >= 0) replaced.push_back(dup2(STDERR_FILENO, descriptor));
  ASSERT_GE(replaced.size(), 2U);
  plant(first, 1);
  EXPECT_TRUE(ends_with_mark(1));
  for (const int descriptor : replaced) EXPECT_EQ(close(descriptor), 0);
}

TEST_F(EarlyMarking, ParentAndChildEachEndTheScan) {
  const size_t descriptors = count_descriptors();
  start_scan();
  plant(first, 1);
  for (const bool has_handlers : {true, false}) {
    const pid_t child = fork();
    if (child == 0) {
      if (has_handlers) scan::start_in_child();
      if (has_handlers && count_descriptors() != descriptors) _exit(2);
      plant(first + kPage, 2);
      _exit(!(ends_with_mark(1) && probe.marks[2]));
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  EXPECT_TRUE(ends_with_mark(1));
  EXPECT_EQ(count_descriptors(), descriptors);
}

TEST_F(EarlyMarking, ChildThatSharesOurMemoryLeavesUsNoDescriptor) {
  const size_t descriptors = count_descriptors();
  start_scan();
  std::vector<std::byte> stack(64 * kKiB);
  const auto close_them = [](void*) { return scan::close_descriptors(), 0; };
  ASSERT_GT(
      clone(close_them, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK | SIGCHLD, nullptr), 0);
  wait(nullptr);
  plant(first, 1);
  EXPECT_TRUE(ends_with_mark(1));
  EXPECT_EQ(count_descriptors(), descriptors);
}

TEST_F(EarlyMarking, AnotherScanComesInTheMiddle) {
  start_scan();
  plant(first, 1);
  EXPECT_TRUE(Probe().finds(1));
  EXPECT_TRUE(ends_with_mark(1));
}

TEST_F(EarlyMarking, IsNotTriedUnderAFilterUnlessAskedFor) {
  options.track_writes = TrackWrites::kAuto;
  ASSERT_TRUE(refuse_call(SYS_acct, 0, EPERM));
  plant(last, 1);
  EXPECT_TRUE(advance());
  EXPECT_TRUE(probe.marks[1]);
}

}  // namespace
}  // namespace cling
