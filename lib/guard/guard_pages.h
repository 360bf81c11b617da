// Pages that fault on any access.
#pragma once

#include <atomic>
#include <cstdint>

#include "os/extent.h"
#include "os/guard_regions.h"

namespace cling::guard {

// What stands on some pages. Whoever installs a guard keeps this, to remove it again.
enum class Guard : uint8_t {
  kNone,
  kRegion,      // A guard region, which costs no mapping.
  kProtection,  // mprotect, which costs up to two of the 65,530 that a process may have.
};

// Whether this kernel has guard regions on such memory. The first answer is kept.
bool has_regions(os::Sharing sharing);

// Installs guard regions, and falls back on mprotect where the kernel has none, the memory is
// locked or a sandbox refuses. For a large extent it prefers mprotect. Each user has one, so none
// can spend another's budget. It takes no lock: any thread may call, for pages that are its own to
// change.
class GuardPages {
 public:
  // What the first private guards are made with. gdb leaves the rest of a mapping out of a core
  // file when it meets a guard region, but regions are cheaper to install and remove.
  enum class First : uint8_t { kProtections, kRegions };

  // At most `budget` guards stand by mprotect at a time.
  constexpr explicit GuardPages(uint32_t budget, os::Sharing sharing = os::Sharing::kPrivate,
                                First first = First::kProtections)
      : budget_(budget), sharing_(sharing), first_(first) {}

  // Private pages lose their contents and their memory, unless they are locked; shared pages keep
  // both. With kNone the pages stay accessible, and private ones may have lost their contents.
  [[nodiscard]] Guard install(Extent pages);
  // The same by a region alone, or by mprotect alone.
  [[nodiscard]] Guard install_region(Extent pages) const;
  [[nodiscard]] Guard install_protection(Extent pages);

  // Makes the pages readable and writable; with false they must not be used. For kProtection they
  // are exactly the pages of one install. Regions may be removed in parts or several at once.
  // Private pages then read as zero, unless they were locked under kProtection.
  [[nodiscard]] bool remove(Extent pages, Guard guard);

  // How many guards stand by mprotect.
  uint32_t budget_spent() const { return spent_; }

 private:
  uint32_t first_protections() const;

  const uint32_t budget_;
  const os::Sharing sharing_;
  const First first_;
  std::atomic<uint32_t> spent_ = 0;
};

}  // namespace cling::guard
