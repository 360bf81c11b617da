#include "os/shared_pages.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>
#include <bit>

#include "os/pages.h"
#include "os/processor.h"
#include "os/threads.h"

namespace cling::os {
namespace {

long map(Extent pages, uintptr_t protection, uintptr_t flags) {
  return system_call(SYS_mmap, pages.begin, pages.size(), protection, flags | MAP_ANONYMOUS,
                     static_cast<uintptr_t>(-1), 0);
}

// With an old size of zero, the old mapping stays.
bool remap(Extent shared, size_t old_size, uintptr_t address) {
  return system_call(SYS_mremap, shared.begin, old_size, shared.size(),
                     MREMAP_MAYMOVE | MREMAP_FIXED, address) >= 0;
}

bool advise(Extent pages, uintptr_t advice) {
  return system_call(SYS_madvise, pages.begin, pages.size(), advice) == 0;
}

}  // namespace

Extent map_shared(size_t size) {
  const long start = map({0, size}, PROT_READ | PROT_WRITE, MAP_SHARED);
  return start < 0 ? Extent{} : Extent::at(static_cast<uintptr_t>(start), size);
}

void unmap_shared(Extent pages) { system_call(SYS_munmap, pages.begin, pages.size()); }

bool map_view(Extent shared, uintptr_t address) {
  const Extent view = Extent::at(address, shared.size());
  if (remap(shared, 0, address) && advise(view, MADV_DONTFORK)) return true;
  // A failed mremap may have unmapped the target.
  static_cast<void>(unmap_view(view));
  return false;
}

bool unmap_view(Extent view) { return map(view, PROT_NONE, MAP_PRIVATE | MAP_FIXED) >= 0; }

bool move_shared(Extent shared, uintptr_t address) { return remap(shared, shared.size(), address); }

void discard_shared(Extent pages) { advise(pages, MADV_REMOVE); }

void unlock(Extent pages) { system_call(SYS_munlock, pages.begin, pages.size()); }

void* map_page_wiped_on_fork() {
  const Extent page = reserve(page_size());
  return !page.empty() && open(page) && advise(page, MADV_WIPEONFORK) ? pointer_to(page.begin)
                                                                      : nullptr;
}

size_t address_space_limit() {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  system_call(SYS_getrlimit, RLIMIT_AS, address_of(&limit));
  // The first stack lies near the top.
  return std::min<size_t>(limit.rlim_cur, std::bit_ceil(main_stack_top()));
}

}  // namespace cling::os
