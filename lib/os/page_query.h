// The PAGEMAP_SCAN request of Linux 6.7, which is newer than the headers that Cling builds with.
#pragma once

#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <cstdint>

#include "os/extent.h"
#include "os/processor.h"

namespace cling::os {

struct PageQuery {
  struct Region {
    Extent extent;
    uint64_t categories;
  };

  static constexpr uint64_t kIsTracked = 1 << 0;
  static constexpr uint64_t kIsWritten = 1 << 1;
  static constexpr uint64_t kIsFile = 1 << 2;
  static constexpr uint64_t kIsPresent = 1 << 3;
  static constexpr uint64_t kIsSwapped = 1 << 4;
  static constexpr uint64_t kIsZeroPage = 1 << 5;

  // The flags. The pages that it reports no longer count as written.
  static constexpr uint64_t kReset = 1 << 0;
  // It fails if it meets a mapping whose writes are not tracked.
  static constexpr uint64_t kOnlyTracked = 1 << 1;

  // The count of regions, or the negated error number.
  long submit(uintptr_t pagemap) {
    return system_call(SYS_ioctl, pagemap, _IOWR('f', 16, PageQuery), address_of(this));
  }

  uint64_t size = sizeof(PageQuery);
  uint64_t flags = 0;
  Extent pages = {};
  uint64_t walk_end = 0;
  Region* regions = nullptr;
  uint64_t region_count = 0;
  uint64_t most_pages = 0;
  uint64_t inverted = 0;
  uint64_t all_of = 0;
  uint64_t any_of = 0;
  uint64_t reported = 0;
};

}  // namespace cling::os
