// Takes back the addresses of freed objects, once a scan finds no pointer to them.
#pragma once

#include <cstddef>

#include "modes/detect/aliases.h"
#include "modes/detect/own_pages.h"
#include "os/pages.h"
#include "scan/pace.h"
#include "scan/target.h"

namespace cling::detect {

// The caller holds no lock.
class Reclaimer {
 public:
  Reclaimer(Aliases& aliases, OwnPages& own_pages) : aliases_(aliases), own_pages_(own_pages) {}

  // Counts addresses that a free has revoked, and scans if that is due.
  void add(size_t bytes);
  // For when memory or a budget has run out. It scans only if a good part of a scan's worth has
  // been freed, and says whether it did.
  bool scan_early();
  // Returns the bytes made reusable.
  size_t scan();

  // A scan's steps; see scan::Target.
  bool condemn(scan::Filter& filter);
  void mark(uintptr_t address);
  void for_each_live_part(Extent pages, Callback<void(Extent)> visit);
  void for_each_excluded(Callback<void(Extent)> visit);
  void for_each_extra_root(Callback<void(Extent)> visit);
  scan::Target::Swept sweep(bool complete);

 private:
  // Scanning for less would cost more time than the page tables are worth.
  static constexpr size_t kFewestPages = 16'384;
  static constexpr size_t kLargestBackOff = 16 * kKiB * kMiB;

  size_t scan_with_lock();

  Aliases& aliases_;
  OwnPages& own_pages_;
  scan::Pace pace_{kFewestPages * os::page_size(), kLargestBackOff};
};

}  // namespace cling::detect
