#include "os/used_pages.h"

#include <sys/syscall.h>

#include <algorithm>
#include <utility>

#include "os/emulator.h"
#include "os/page_query.h"
#include "os/processor.h"

namespace cling::os {

UsedPages::UsedPages(PageSource best) {
  if (best == PageSource::kNothing) may_ask_mincore_ = false;
  if (best >= PageSource::kMincore || !pagemap_.open("/proc/thread-self/pagemap")) return;
  source_ = best == PageSource::kRequest && !host().is_emulator &&
                    PageQuery().submit(pagemap_.descriptor()) == 0
                ? PageSource::kRequest
                : PageSource::kPagemapFile;
}

// A shared page can hold data and yet be missing from this process's page tables.
PageSource UsedPages::source_for(const Mapping& mapping) {
  if (mapping.kind != Mapping::Kind::kSharedAnonymous && pagemap_.is_open()) return source_;
  if (!may_ask_mincore_) may_ask_mincore_ = !memory_status().may_be_filtered;
  if (*may_ask_mincore_) return PageSource::kMincore;
  return pagemap_.is_open() && mapping.extent.size() > kLargestFilled ? source_
                                                                      : PageSource::kNothing;
}

std::span<const PageRun> UsedPages::next(const Mapping& mapping, Extent& rest,
                                         bool skips_unwritten) {
  count_ = 0;
  bool is_known = false;
  switch (source_for(mapping)) {
    case PageSource::kRequest:
      is_known =
          (skips_unwritten && ask_for_written(mapping, rest)) || ask_request(mapping, rest, 0);
      break;
    case PageSource::kPagemapFile:
      is_known = read_pagemap(mapping, rest);
      break;
    case PageSource::kMincore:
      is_known = !mapping.may_have_swapped_pages && ask_mincore(rest);
      break;
    case PageSource::kNothing:
      break;
  }
  if (!is_known) add(std::exchange(rest, {}), false);
  return {runs_.data(), count_};
}

// The kernel finds a written page several times faster if it is asked nothing else, but then counts
// missing pages too. So that leads to the next window for the full question. Windows grow while
// they follow each other closely.
bool UsedPages::ask_for_written(const Mapping& mapping, Extent& rest) {
  PageQuery::Region first{};
  const long count = PageQuery{.flags = PageQuery::kOnlyTracked,
                               .pages = rest,
                               .regions = &first,
                               .region_count = 1,
                               .most_pages = 1,
                               .all_of = PageQuery::kIsWritten,
                               .reported = PageQuery::kIsWritten}
                         .submit(pagemap_.descriptor());
  if (count == 0) rest = {};
  if (count <= 0) return count == 0;
  constexpr size_t kSmallestWindow = 256 * kKiB;
  const bool is_close = first.extent.begin - rest.begin < kSmallestWindow;
  window_ = std::clamp(is_close ? 2 * window_ : 0, kSmallestWindow, 16 * kMiB);
  Extent window = Extent::at(first.extent.begin, window_).within(rest);
  if (!ask_request(mapping, window, PageQuery::kIsWritten)) return false;
  rest.begin = window.begin;
  return true;
}

bool UsedPages::ask_request(const Mapping& mapping, Extent& rest, uint64_t wanted) {
  std::array<PageQuery::Region, kBatch> regions;
  // To tell a file's page the kernel must look beyond the page table, so ask only where it can be.
  const uint64_t unwanted =
      mapping.kind == Mapping::Kind::kPrivateFile ? PageQuery::kIsFile : PageQuery::kIsZeroPage;
  PageQuery query{.pages = rest,
                  .regions = regions.data(),
                  .region_count = regions.size(),
                  .inverted = unwanted,
                  .all_of = unwanted | wanted,
                  .any_of = PageQuery::kIsPresent | PageQuery::kIsSwapped,
                  .reported = PageQuery::kIsPresent};
  const long count = query.submit(pagemap_.descriptor());
  if (count < 0 || query.walk_end <= rest.begin) return false;
  for (const PageQuery::Region& region : std::span(regions.data(), static_cast<size_t>(count)))
    add(region.extent, region.categories != 0);
  rest.begin = query.walk_end;
  return true;
}

bool UsedPages::read_pagemap(const Mapping& mapping, Extent& rest) {
  constexpr uint64_t kPresent = uint64_t{1} << 63;
  constexpr uint64_t kSwapped = uint64_t{1} << 62;
  const uint64_t unwanted = mapping.kind == Mapping::Kind::kSharedAnonymous ? 0 : uint64_t{1} << 61;
  const size_t page = host().page_size;
  std::array<uint64_t, kBatch> buffer;
  const std::span entries(buffer.data(), std::min(kBatch, rest.size() / page));
  const size_t first = (rest.begin + host().offset) / page;
  if (pagemap_.read_at(first * sizeof(uint64_t), std::as_writable_bytes(entries)) !=
      static_cast<long>(entries.size_bytes()))
    return false;
  for (const uint64_t entry : entries) {
    if ((entry & (kPresent | kSwapped)) != 0 && (entry & unwanted) == 0 &&
        (!mapping.readable || is_programs_page(rest.begin)))
      add(Extent::at(rest.begin, page), (entry & kPresent) != 0);
    rest.begin += page;
  }
  return true;
}

bool UsedPages::ask_mincore(Extent& rest) {
  const size_t page = host().page_size;
  std::array<uint8_t, kBatch> buffer;
  const std::span entries(buffer.data(), std::min(kBatch, rest.size() / page));
  if (system_call(SYS_mincore, rest.begin, entries.size() * page, address_of(entries.data())) != 0)
    return false;
  for (const uint8_t entry : entries) {
    // Some kernels count a guard region as in memory.
    if ((entry & 1) != 0) add(Extent::at(rest.begin, page), false);
    rest.begin += page;
  }
  return true;
}

void UsedPages::add(Extent extent, bool resident) {
  PageRun* last = count_ == 0 ? nullptr : &runs_[count_ - 1];
  if (last != nullptr && last->extent.end == extent.begin && last->resident == resident)
    last->extent.end = extent.end;
  else
    runs_[count_++] = {extent, resident};
}

}  // namespace cling::os
