#include "os/used_pages.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <algorithm>

#include "os/emulator.h"
#include "os/processor.h"

namespace cling::os {
namespace {

// PAGEMAP_SCAN, which is newer than the headers that Cling builds with.
struct Request {
  uint64_t size = sizeof(Request);
  uint64_t flags = 0;
  uint64_t begin = 0;
  uint64_t end = 0;
  uint64_t walk_end = 0;
  uint64_t regions = 0;
  uint64_t region_count = 0;
  uint64_t most_pages = 0;
  uint64_t inverted = 0;
  uint64_t all_of = 0;
  uint64_t any_of = 0;
  uint64_t reported = 0;
};

struct Region {
  Extent extent;
  uint64_t categories;
};

constexpr uint64_t kIsFile = 1 << 2;
constexpr uint64_t kIsPresent = 1 << 3;
constexpr uint64_t kIsSwapped = 1 << 4;
constexpr uint64_t kIsZeroPage = 1 << 5;

long submit(const ProcFile& pagemap, Request& request) {
  return system_call(SYS_ioctl, pagemap.descriptor(), _IOWR('f', 16, Request),
                     address_of(&request));
}

}  // namespace

UsedPages::UsedPages(PageSource best) {
  if (best == PageSource::kMincore || !pagemap_.open("/proc/thread-self/pagemap")) return;
  Request nothing;
  source_ = best == PageSource::kRequest && !host().is_emulator && submit(pagemap_, nothing) == 0
                ? PageSource::kRequest
                : PageSource::kPagemapFile;
}

std::span<const PageRun> UsedPages::next(const Mapping& mapping, Extent& rest) {
  count_ = 0;
  bool is_known = false;
  // A shared page can hold data and yet be missing from this process's page tables.
  if (mapping.kind == Mapping::Kind::kSharedAnonymous || source_ == PageSource::kMincore)
    is_known = !mapping.may_have_swapped_pages && ask_mincore(rest);
  else
    is_known =
        source_ == PageSource::kRequest ? ask_request(mapping, rest) : read_pagemap(mapping, rest);
  if (!is_known) {
    add(rest, false);
    rest = {};
  }
  return {runs_.data(), count_};
}

bool UsedPages::ask_request(const Mapping& mapping, Extent& rest) {
  std::array<Region, kBatch> regions;
  // To tell a file's page the kernel must look beyond the page table, so ask only where it can be.
  const uint64_t unwanted = mapping.kind == Mapping::Kind::kPrivate ? kIsZeroPage : kIsFile;
  Request request{.begin = rest.begin,
                  .end = rest.end,
                  .regions = address_of(regions.data()),
                  .region_count = regions.size(),
                  .inverted = unwanted,
                  .all_of = unwanted,
                  .any_of = kIsPresent | kIsSwapped,
                  .reported = kIsPresent};
  const long count = submit(pagemap_, request);
  if (count < 0 || request.walk_end <= rest.begin) return false;
  for (const Region& region : std::span(regions.data(), static_cast<size_t>(count)))
    add(region.extent, region.categories != 0);
  rest.begin = request.walk_end;
  return true;
}

bool UsedPages::read_pagemap(const Mapping& mapping, Extent& rest) {
  constexpr uint64_t kPresent = uint64_t{1} << 63;
  constexpr uint64_t kSwapped = uint64_t{1} << 62;
  constexpr uint64_t kFile = uint64_t{1} << 61;
  const size_t page = host().page_size;
  std::array<uint64_t, kBatch> buffer;
  const std::span entries(buffer.data(), std::min(kBatch, rest.size() / page));
  const size_t first = (rest.begin + host().offset) / page;
  if (pagemap_.read_at(first * sizeof(uint64_t), std::as_writable_bytes(entries)) !=
      static_cast<long>(entries.size_bytes()))
    return false;
  for (const uint64_t entry : entries) {
    if ((entry & (kPresent | kSwapped)) != 0 && (entry & kFile) == 0 &&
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
