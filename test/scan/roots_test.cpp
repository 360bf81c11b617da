// Each kind of memory is a root, whichever way the kernel offers to find used pages.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <string>

#include "guard/old_kernel.h"
#include "os/guard_regions.h"
#include "os/pages.h"
#include "scan/probe.h"
#include "support/health.h"
#include "support/meta_heap.h"

namespace cling {
namespace {

const size_t kPage = os::page_size();

char* map(size_t size, int flags = MAP_PRIVATE | MAP_ANONYMOUS, int file = -1) {
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, file, 0);
  EXPECT_NE(pages, MAP_FAILED);
  return static_cast<char*>(pages);
}

int make_file(size_t size, const std::string& name = "file") {
  const int file = memfd_create(name.c_str(), 0);
  EXPECT_EQ(ftruncate(file, static_cast<off_t>(size)), 0);
  return file;
}

class Roots : public testing::TestWithParam<os::PageSource> {
 protected:
  void SetUp() override { scan::use_page_source(GetParam()); }

  void expect_root(volatile void* place) {
    EXPECT_FALSE(probe.finds());
    plant(place);
    EXPECT_TRUE(probe.finds());
    *static_cast<volatile uintptr_t*>(place) = 0;
    EXPECT_FALSE(probe.finds());
  }

  Probe probe;
};

TEST_P(Roots, StackGlobalsAndThreadLocals) {
  static uintptr_t zeroed, initialized = 1;
  thread_local uintptr_t per_thread;
  uintptr_t local = 0;
  for (uintptr_t* place : {&zeroed, &initialized, &per_thread, &local}) expect_root(place);
}

TEST_P(Roots, EveryKindOfMapping) {
  for (char* pages : {map(kMiB), map(kMiB, MAP_SHARED | MAP_ANONYMOUS),
                      map(kMiB, MAP_PRIVATE, make_file(kMiB, std::string(240, 'x')))}) {
    expect_root(pages);
    expect_root(pages + kMiB - sizeof(uintptr_t));
  }
}

TEST_P(Roots, ReadOnlyAndInaccessiblePages) {
  for (const int protection : {PROT_READ, PROT_NONE, PROT_EXEC}) {
    char* page = map(kPage);
    plant(page);
    ASSERT_EQ(mprotect(page, kPage, protection), 0);
    EXPECT_TRUE(probe.finds());
    munmap(page, kPage);
    EXPECT_FALSE(probe.finds());
  }
}

TEST_P(Roots, SharedPagesMissingFromThePageTable) {
  char* pages = map(kMiB, MAP_SHARED | MAP_ANONYMOUS);
  plant(pages + kPage);
  ASSERT_EQ(madvise(pages, kMiB, MADV_DONTNEED), 0);
  EXPECT_TRUE(probe.finds());
  munmap(pages, kMiB);
}

TEST_P(Roots, UntouchedPagesAreNotRead) {
  if (GetParam() == os::PageSource::kNothing) GTEST_SKIP() << "nothing tells them from the others";
  constexpr size_t kSize = 1024 * kMiB;
  for (const int sharing : {MAP_PRIVATE, MAP_SHARED}) {
    char* pages = map(kSize, sharing | MAP_ANONYMOUS);
    madvise(pages, kSize, MADV_NOHUGEPAGE);
    // More runs than one request to the kernel returns.
    for (size_t page = 0; page < 3000; page += 2) pages[page * kPage] = 1;
    expect_root(pages + kSize - kPage);
    EXPECT_LT(probe.outcome.work, 8192 * kPage);
    munmap(pages, kSize);
  }
}

TEST_P(Roots, GuardRegionsAndTruncatedFilesDoNotFault) {
  char* guarded = map(3 * kPage);
  guarded[0] = 1;
  static_cast<void>(os::install_guard_region(Extent::at(address_of(guarded) + kPage, kPage)));
  expect_root(guarded + 2 * kPage);
  plant(guarded + 2 * kPage, 1);
  ASSERT_EQ(mprotect(guarded, 3 * kPage, PROT_NONE), 0);
  EXPECT_TRUE(probe.finds(1));

  const int file = make_file(3 * kPage);
  char* truncated = map(3 * kPage, MAP_PRIVATE, file);
  memset(truncated, 1, 3 * kPage);
  ASSERT_EQ(ftruncate(file, kPage), 0);
  expect_root(truncated);
}

constexpr std::array kNames{"Request", "PagemapFile", "Mincore", "Nothing"};
INSTANTIATE_TEST_SUITE_P(, Roots,
                         testing::Values(os::PageSource::kRequest, os::PageSource::kPagemapFile,
                                         os::PageSource::kMincore, os::PageSource::kNothing),
                         [](const auto& test) { return kNames[test.index]; });

TEST(Scanner, CallersRegistersAreRoots) {
  Probe probe;
  register uintptr_t held asm(PRESERVED_REGISTER) = hidden(1);
  FLIP(held);
  const bool found = probe.finds(1);
  FLIP(held);
  EXPECT_TRUE(found);
}

TEST(Scanner, MetaHeapIsNoRoot) {
  plant(meta_heap::create<uintptr_t>());
  EXPECT_FALSE(Probe().finds());
}

TEST(Scanner, TargetAddsAndExcludesRoots) {
  struct : Probe {
    void for_each_excluded(Callback<void(Extent)> visit) override {
      visit(Extent::at(address_of(pages) + kPage, kPage));
    }
    void for_each_extra_root(Callback<void(Extent)> visit) override {
      visit(Extent::at(address_of(file), kPage));
    }
    char* pages = map(3 * kPage);
    char* file = map(kPage, MAP_SHARED, make_file(kPage));
  } probe;
  for (size_t page = 0; page < 3; ++page) plant(probe.pages + page * kPage, 8 + page);
  plant(probe.file, 11);
  ASSERT_TRUE(probe.scan());
  EXPECT_EQ(probe.marks.to_ulong() >> 8, 0b1101U);
}

TEST(Scanner, LeavesNoDescriptorAndKeepsErrno) {
  const int lowest = dup(0);
  close(lowest);
  Probe probe;
  errno = EDOM;
  ASSERT_TRUE(probe.scan());
  EXPECT_EQ(errno, EDOM);
  EXPECT_EQ(dup(0), lowest);
}

void expect_in_child(bool (*body)()) {
  EXPECT_EXIT(_exit(!body()), testing::ExitedWithCode(0), "");
}

TEST(Scanner, FailsWithoutProc) {
  expect_in_child([] {
    const rlimit none{0, 0};
    Probe probe;
    return setrlimit(RLIMIT_NOFILE, &none) == 0 && !probe.scan() && !probe.swept_as_complete &&
           scan::statistics().failed_scans > 0;
  });
}

TEST(Scanner, WorksWithoutProcessVmReadv) {
  expect_in_child([] {
    static uintptr_t global = 1;
    plant(&global);
    return refuse_call(SYS_process_vm_readv, 0, EPERM) && Probe().finds();
  });
}

TEST(Scanner, FailsIfARootCannotBeRead) {
  expect_in_child([] {
    return refuse_call(SYS_process_vm_readv, 0, EPERM) && refuse_call(SYS_pread64, 0, EPERM) &&
           !Probe().scan();
  });
}

// Such a process may no longer open its own pagemap and mem files.
TEST(Scanner, WorksAfterDroppingPrivileges) {
  expect_in_child([] {
    constexpr uid_t kNobody = 65534;
    static_cast<void>(!setuid(kNobody));
    prctl(PR_SET_DUMPABLE, 0);
    Probe probe;
    if (probe.finds()) return false;
    char* page = map(kPage);
    plant(page);
    return probe.finds() && mprotect(page, kPage, PROT_NONE) == 0 && probe.finds() &&
           !os::is_readable(address_of(page));
  });
}

// Any filter might kill for mincore. This one would make it fail, and all of the mapping be filled.
TEST(Scanner, FillsNoLargeSharedMappingUnderAFilter) {
  expect_in_child([] {
    char* pages = map(1024 * kMiB, MAP_SHARED | MAP_ANONYMOUS);
    plant(pages + 512 * kMiB);
    Probe probe;
    return refuse_call(SYS_mincore, 0, EPERM) && probe.finds() && probe.outcome.work < 32 * kMiB;
  });
}

TEST(Scanner, SaysOnceThatItKeepsFailing) {
  const auto fail_often = [] {
    map(8192 * kMiB)[0] = 1;
    Probe probe;
    scan::use_page_source(os::PageSource::kNothing);
    for (int count = 0; count < 5; ++count) probe.scan();
    _exit(health.scan_failure != Health::ScanFailure::kTooSparse);
  };
  EXPECT_EXIT(fail_often(), testing::ExitedWithCode(0),
              "^cling: cannot scan for pointers: a large mapping [^\n]*\n$");
}

}  // namespace
}  // namespace cling
