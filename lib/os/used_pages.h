// Which pages of a mapping hold data, so that a scan neither reads nor creates the others.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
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

  // Finds the next runs of used pages in `rest`, a part of `mapping`, and shortens `rest` by what
  // it has examined. A page in doubt counts as used.
  std::span<const PageRun> next(const Mapping& mapping, Extent& rest);

 private:
  static constexpr size_t kBatch = 512;

  bool ask_request(const Mapping& mapping, Extent& rest);
  bool read_pagemap(const Mapping& mapping, Extent& rest);
  bool ask_mincore(Extent& rest);
  void add(Extent extent, bool resident);

  ProcFile pagemap_;
  PageSource source_ = PageSource::kMincore;
  size_t count_ = 0;
  std::array<PageRun, kBatch> runs_;
};

}  // namespace cling::os
