#include "os/guard_regions.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include "os/pages.h"
#include "os/processor.h"

namespace cling::os {
namespace {

// MADV_GUARD_INSTALL and MADV_GUARD_REMOVE, which older headers lack.
constexpr uintptr_t kGuardInstall = 102;
constexpr uintptr_t kGuardRemove = 103;

long map(Extent pages, uintptr_t flags) {
  return system_call(SYS_mmap, pages.begin, pages.size(), PROT_READ | PROT_WRITE,
                     flags | MAP_ANONYMOUS, static_cast<uintptr_t>(-1), 0);
}

}  // namespace

bool probe_guard_regions(Sharing sharing) {
  const long start = map({0, page_size()}, sharing == Sharing::kShared ? MAP_SHARED : MAP_PRIVATE);
  if (start < 0) return false;
  const Extent page = Extent::at(static_cast<uintptr_t>(start), page_size());
  // Emulators accept advice that they do not follow.
  const bool works = install_guard_region(page) && !is_readable(page.begin);
  system_call(SYS_munmap, page.begin, page.size());
  return works;
}

bool install_guard_region(Extent pages) {
  return system_call(SYS_madvise, pages.begin, pages.size(), kGuardInstall) == 0;
}

bool remove_guard_region(Extent pages) {
  return system_call(SYS_madvise, pages.begin, pages.size(), kGuardRemove) == 0;
}

bool close(Extent pages) {
  return system_call(SYS_mprotect, pages.begin, pages.size(), PROT_NONE) == 0;
}

bool replace_with_zeroes(Extent pages) { return map(pages, MAP_PRIVATE | MAP_FIXED) >= 0; }

}  // namespace cling::os
