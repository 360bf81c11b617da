#include "os/pages.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstring>
#include <ctime>

#include "os/processor.h"
#include "os/sealed.h"

namespace cling::os {
namespace {

// Older headers lack these.
constexpr int kCold = 20;              // MADV_COLD
constexpr int kPopulateForWrite = 23;  // MADV_POPULATE_WRITE
constexpr int kDiscardLocked = 24;     // MADV_DONTNEED_LOCKED
constexpr int kKeepSourceMapped = 4;   // MREMAP_DONTUNMAP

// Kept, because the child of a fork would fault on that page of libc's.
CLING_SEALED constinit std::atomic<size_t> kept_page_size = 0;

// Zero, or the negated error number.
long advise(Extent pages, int advice) {
  return pages.empty() ? 0 : system_call(SYS_madvise, pages.begin, pages.size(), advice);
}

// A kernel that acts on this advice refuses it for the page at zero, which is not mapped.
bool is_only_pretending(int advice) { return advise(Extent::at(0, page_size()), advice) == 0; }

// An emulator may accept the advice and do nothing. A refusal proves that it does not.
bool is_discarding_ignored() {
  enum Answer : uint8_t { kUnknown, kFollowed, kIgnored };
  // Threads that race to find out get the same answer.
  static constinit std::atomic<Answer> answer = kUnknown;
  if (answer != kUnknown) return answer == kIgnored;
  const long start = system_call(SYS_mmap, 0, page_size(), PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS, static_cast<uintptr_t>(-1), 0);
  // Only a process at one of its limits gets here, and it needs the memory.
  if (start < 0) return false;
  const Extent page = Extent::at(static_cast<uintptr_t>(start), page_size());
  volatile bool& is_kept = *pointer_to<bool>(page.begin);
  is_kept = true;
  answer = advise(page, MADV_DONTNEED) == 0 && is_kept ? kIgnored : kFollowed;
  unmap(page);
  return answer == kIgnored;
}

}  // namespace

size_t page_size() {
  const size_t size = kept_page_size;
  return size != 0 ? size : static_cast<size_t>(getpagesize());
}

void settle_page_size() { kept_page_size = page_size(); }

uintptr_t loader_address() { return getauxval(AT_BASE); }

Extent reserve(size_t size, size_t alignment, uintptr_t hint) {
  const size_t guard = page_size();
  size = align_up(size, guard);
  alignment = align_up(alignment, guard);
  const size_t length = size + alignment + guard;
  const long start = system_call(SYS_mmap, hint, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS,
                                 static_cast<uintptr_t>(-1), 0);
  if (start < 0) return {};
  const Extent all = Extent::at(static_cast<uintptr_t>(start), length);
  const Extent reservation = Extent::at(align_up(all.begin + guard, alignment), size);
  unmap({all.begin, reservation.begin - guard});
  unmap({reservation.end + guard, all.end});
  return reservation;
}

Extent with_guards(Extent reservation) {
  return {reservation.begin - page_size(), reservation.end + page_size()};
}

bool unmap(Extent pages) {
  return pages.empty() || system_call(SYS_munmap, pages.begin, pages.size()) == 0;
}

void cancel_reservation(Extent reservation) { unmap(with_guards(reservation)); }

bool open(Extent pages) {
  return system_call(SYS_mprotect, pages.begin, pages.size(), PROT_READ | PROT_WRITE) == 0;
}

bool could_map_after_unmapping(size_t size, size_t alignment, size_t spare) {
  if (size + alignment <= spare) return true;
  const Extent trial = reserve(size + alignment - spare);
  if (trial.empty()) return false;
  const bool is_open = size <= spare || open(Extent::at(trial.begin, size - spare));
  cancel_reservation(trial);
  return is_open;
}

bool protect(Extent pages, Permissions permissions) {
  const unsigned flags =
      PROT_READ | (permissions.write ? PROT_WRITE : 0) |
      (permissions.execute ? PROT_EXEC | protection_for_branches(permissions.properties) : 0);
  return system_call(SYS_mprotect, pages.begin, pages.size(), flags) == 0;
}

bool discard(Extent extent) {
  const Extent pages = extent.inner(page_size());
  long result = advise(pages, MADV_DONTNEED);
  if (result == -EINVAL && !is_only_pretending(kDiscardLocked))
    result = advise(pages, kDiscardLocked);
  return result == 0 && pages.size() == extent.size() &&
         (pages.empty() || !is_discarding_ignored());
}

bool is_locked(Extent pages) {
  return advise(Extent::at(pages.begin, page_size()), MADV_DONTNEED) == -EINVAL;
}

void populate(Extent extent) { advise(extent.inner(page_size()), kPopulateForWrite); }

// With larger pages a huge one has 32 or 512 MiB, far more than the heap plans for.
void allow_huge_pages(Extent pages) {
  if (page_size() == kSmallestPageSize) advise(pages, MADV_HUGEPAGE);
}

void forbid_huge_pages(Extent pages) { advise(pages, MADV_NOHUGEPAGE); }
void split_huge_page(uintptr_t page) { advise(Extent::at(page, page_size()), kCold); }

bool can_move_pages(Extent source) {
  // This advice fails on locked pages. For a whole huge page it splits none.
  const Extent first = source.within(Extent::at(source.begin, kHugePageSize));
  return !is_only_pretending(kCold) && advise(first, kCold) == 0;
}

Extent detach_pages(Extent source) {
  const size_t size = source.size();
  const long stop =
      system_call(SYS_mremap, source.begin, size, size, MREMAP_MAYMOVE | kKeepSourceMapped);
  return stop < 0 ? Extent{} : Extent::at(static_cast<uintptr_t>(stop), size);
}

// It fails if a sandbox refuses, or the process has too many mappings. Neither touches the target.
bool attach_pages(uintptr_t target, Extent detached) {
  const size_t size = detached.size();
  return system_call(SYS_mremap, detached.begin, size, size, MREMAP_MAYMOVE | MREMAP_FIXED,
                     target) >= 0;
}

bool keep_on_fork(Extent pages) { return advise(pages, MADV_DOFORK) == 0; }

// A move to a fixed address unmaps that first, and may fail after. So the pages stop on the way at
// an address of the kernel's choice. That step meets every limit, and the second needs nothing
// more.
bool move_pages(uintptr_t target, Extent source) {
  // The advice fails on locked pages.
  if (!can_move_pages(source) || advise(Extent::at(target, source.size()), MADV_DONTNEED) != 0)
    return false;
  const Extent pages = detach_pages(source);
  if (!pages.empty() && !attach_pages(target, pages)) {
    std::memcpy(pointer_to(target), pointer_to(pages.begin), pages.size());
    unmap(pages);
  }
  return !pages.empty();
}

bool is_readable(uintptr_t address) {
  // The kernel loads the word to compare it. Sandboxes allow a wait, and this one cannot block.
  constexpr timespec kNoTime{};
  constexpr uint32_t kUnlikelyValue = 0xc11a6f06;
  return system_call(SYS_futex, align_down(address, sizeof(uint32_t)), kFutexWait, kUnlikelyValue,
                     address_of(&kNoTime)) != -EFAULT;
}

bool is_writable(uintptr_t address) {
  // FUTEX_WAKE_OP_PRIVATE, told to add zero to the word.
  constexpr int kWakeAndChange = 133;
  constexpr uint32_t kAddZero = 1U << 28;
  const uint32_t unwatched = 0;
  return system_call(SYS_futex, address_of(&unwatched), kWakeAndChange, 0, 0,
                     align_down(address, sizeof(uint32_t)), kAddZero) >= 0;
}

// Such bytes make a bad time limit. With a good one, the wait ends because its word differs.
bool holds_data(uintptr_t address) {
  const uint32_t word = 0;
  return system_call(SYS_futex, address_of(&word), kFutexWait, 1,
                     align_down(address, sizeof(timespec))) == -EINVAL;
}

}  // namespace cling::os
