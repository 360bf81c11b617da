// Learns from the kernel which pages are written, by userfaultfd's asynchronous write protection.
// No thread waits for us: the first write to a page takes a minor fault, which leaves a mark.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>

#include "os/extent.h"
#include "os/log_file.h"
#include "os/page_query.h"

namespace cling::os {

// It has two descriptors from open() to close(), which the program may close or replace.
class WriteTracker {
 public:
  // False before Linux 6.7, or if a sandbox refuses. They have low numbers for a moment, so no
  // other thread should run.
  [[nodiscard]] bool open();
  // Whether both are still ours, and of this process. Ask before any of what follows.
  bool is_intact() const;
  void close();

  // Where the first page is whose writes nobody tracks, or the end. Nothing on failure.
  std::optional<uintptr_t> first_untracked(Extent pages) const;
  // It fails if another userfaultfd has some of them.
  [[nodiscard]] bool track(Extent pages) const;
  void untrack(Extent pages) const;

  // Gives some of the first pages in `rest` that hold data, or only those written since they were
  // last given, and shortens `rest` by what it has examined. Nothing on failure.
  std::optional<std::span<const PageQuery::Region>> take(Extent& rest, bool only_written);
  // Makes tracked pages count as written.
  [[nodiscard]] bool give_back(Extent pages) const;

 private:
  struct Held {
    bool hold(long opened);
    bool is_ours() const;

    int descriptor = -1;
    FileFacts facts{};
  };

  static constexpr size_t kMostPages = 512;

  Held faults_;
  Held pagemap_;
  int process_ = 0;
  std::array<PageQuery::Region, kMostPages> regions_;
};

}  // namespace cling::os
