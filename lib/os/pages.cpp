#include "os/pages.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>

#include "os/processor.h"

namespace cling::os {
namespace {

bool advise(Extent pages, int advice) {
  return pages.empty() || system_call(SYS_madvise, pages.begin, pages.size(), advice) == 0;
}

}  // namespace

size_t page_size() { return static_cast<size_t>(getpagesize()); }

Extent reserve(size_t size) {
  const size_t guard = page_size();
  size = align_up(size, guard);
  const long start = system_call(SYS_mmap, 0, size + 2 * guard, PROT_NONE,
                                 MAP_PRIVATE | MAP_ANONYMOUS, static_cast<uintptr_t>(-1), 0);
  return start < 0 ? Extent{} : Extent::at(static_cast<uintptr_t>(start) + guard, size);
}

Extent with_guards(Extent reservation) {
  return {reservation.begin - page_size(), reservation.end + page_size()};
}

bool unmap(Extent pages) {
  return pages.empty() || system_call(SYS_munmap, pages.begin, pages.size()) == 0;
}

void cancel_reservation(Extent reservation) { unmap(with_guards(reservation)); }

void shorten_reservation(Extent reservation, uintptr_t new_end) {
  unmap({new_end + page_size(), reservation.end + page_size()});
}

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
      PROT_READ | (permissions.write ? PROT_WRITE : 0) | (permissions.execute ? PROT_EXEC : 0);
  return system_call(SYS_mprotect, pages.begin, pages.size(), flags) == 0;
}

bool discard(Extent extent) {
  const Extent pages = extent.inner(page_size());
  return advise(pages, MADV_DONTNEED) && pages.size() == extent.size();
}

void populate(Extent extent) { advise(extent.inner(page_size()), MADV_POPULATE_WRITE); }
void allow_huge_pages(Extent pages) { advise(pages, MADV_HUGEPAGE); }
void forbid_huge_pages(Extent pages) { advise(pages, MADV_NOHUGEPAGE); }

bool is_readable(uintptr_t address) {
  // The kernel loads the word to compare it. Sandboxes allow a wait, and this one cannot block.
  constexpr timespec kNoTime{};
  constexpr uint32_t kUnlikelyValue = 0xc11a6f06;
  return system_call(SYS_futex, align_down(address, sizeof(uint32_t)), FUTEX_WAIT_PRIVATE,
                     kUnlikelyValue, address_of(&kNoTime)) != -EFAULT;
}

}  // namespace cling::os
