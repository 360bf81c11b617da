// Which pages of a mapping hold data, so that a scan neither reads nor creates the others.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "os/extent.h"
#include "os/mappings.h"
#include "os/proc_file.h"

namespace cling::os {

// From the best to the worst.
enum class PageSource : uint8_t {
  // The PAGEMAP_SCAN request, since Linux 6.7.
  kRequest,
  kPagemapFile,
  // For a process that may not open its pagemap file, as after a change of user.
  kMincore,
  // For one that is also under a seccomp filter. systemd's kills for mincore.
  kNothing,
};

struct PageRun {
  Extent extent;
  // The pages are private and in memory. If their mapping is readable, a load cannot fault.
  bool resident;
};

class UsedPages {
 public:
  // Takes the first source from `best` on that works.
  explicit UsedPages(PageSource best);

  // The other sources take time for every page, used or not, and know less.
  bool needs_detailed_mappings() const { return source_ != PageSource::kRequest; }

  // Whether next() will have to take all of the mapping's pages for used.
  bool is_blind_to(const Mapping& mapping) { return source_for(mapping) == PageSource::kNothing; }

  // Finds the next runs of used pages in `rest`, a part of `mapping`, and shortens `rest` by what
  // it has examined. A page in doubt counts as used. With `skips_unwritten` it may leave out those
  // that a WriteTracker has given and that were not written since.
  std::span<const PageRun> next(const Mapping& mapping, Extent& rest, bool skips_unwritten);

  // Reading a hole in shared memory fills it. This much may be filled, to miss no page.
  static constexpr size_t kLargestFilled = 64 * kMiB;

 private:
  static constexpr size_t kBatch = 512;

  PageSource source_for(const Mapping& mapping);
  bool ask_for_written(const Mapping& mapping, Extent& rest);
  bool ask_request(const Mapping& mapping, Extent& rest, uint64_t wanted);
  bool read_pagemap(const Mapping& mapping, Extent& rest);
  bool ask_mincore(Extent& rest);
  void add(Extent extent, bool resident);

  ProcFile pagemap_;
  PageSource source_ = PageSource::kMincore;
  std::optional<bool> may_ask_mincore_;
  size_t window_ = 0;
  size_t count_ = 0;
  std::array<PageRun, kBatch> runs_;
};

}  // namespace cling::os
