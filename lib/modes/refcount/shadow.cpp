#include "modes/refcount/shadow.h"

#include "os/pages.h"
#include "support/meta_heap.h"
#include "support/random_place.h"

namespace cling::refcount {
namespace {

constexpr size_t kRegionCount = (size_t{1} << os::kAddressBits) / Region::kSpan;

size_t mapping_size() { return align_up(sizeof(Region), os::page_size()); }

}  // namespace

constinit Shadow shadow;

void Shadow::start() {
  regions_ = meta_heap::create_zeroed_array<std::atomic<Region*>>(kRegionCount);
  has_failed_ = regions_ == nullptr;
  region_count_ = has_failed_ ? 0 : kRegionCount;
}

Region* Shadow::add(uintptr_t address) {
  const size_t number = address / Region::kSpan;
  // A program can ask the kernel for higher addresses than the table has.
  if (number >= region_count_) has_failed_ = true;
  if (has_failed_) return nullptr;
  const Extent pages = reserve_at_random_place(mapping_size());
  if (pages.empty() || !os::open(pages)) {
    if (!pages.empty()) os::cancel_reservation(pages);
    has_failed_ = true;
    return nullptr;
  }
  os::forbid_huge_pages(pages);

  // It is listed before anyone can use it. If another thread wins the race, this one stays empty.
  auto* region = pointer_to<Region>(pages.begin);
  region->number = number;
  region->older = newest_;
  while (!newest_.compare_exchange_weak(region->older, region)) {
  }
  Region* winner = nullptr;
  return regions_[number].compare_exchange_strong(winner, region) ? region : winner;
}

void Shadow::for_each_region(Callback<void(Region&)> visit) const {
  for (Region* region = newest_; region != nullptr; region = region->older) visit(*region);
}

void Shadow::for_each_mapping(Callback<void(Extent)> visit) const {
  for_each_region([&](Region& region) { visit(Extent::at(address_of(&region), mapping_size())); });
}

}  // namespace cling::refcount
