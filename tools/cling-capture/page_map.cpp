#include "page_map.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

namespace cling::capture {
namespace {

constexpr uint64_t kPresent = uint64_t{1} << 63;
constexpr uint64_t kSwapped = uint64_t{1} << 62;
constexpr uint64_t kFileOrShared = uint64_t{1} << 61;
constexpr uint64_t kExclusive = uint64_t{1} << 56;

// PAGEMAP_SCAN, of Linux 6.7, which older headers lack.
struct Scan {
  static constexpr unsigned kRequest = 0xc0606610;
  static constexpr uint64_t kIsZeroPage = 1 << 5;
  struct Region {
    Extent extent;
    uint64_t categories;
  };

  uint64_t size = sizeof(Scan);
  uint64_t flags = 0;
  Extent extent;
  uint64_t walk_end = 0;
  Region* regions = nullptr;
  uint64_t region_count = 0;
  uint64_t most_pages = 0;
  uint64_t inverted = 0;
  uint64_t required = kIsZeroPage;
  uint64_t any_of = 0;
  uint64_t returned = kIsZeroPage;
};
static_assert(sizeof(Scan) == 0x60);

}  // namespace

PageMap::PageMap(File file)
    : file_(std::move(file)),
      page_shift_(std::countr_zero(static_cast<size_t>(sysconf(_SC_PAGESIZE)))) {}

// A page that was read and never written is the kernel's one page of zeroes. Its entry looks like
// that of a page which a fork shares.
void PageMap::drop_zero_pages() {
  const auto is_suspect = [](uint64_t entry) {
    return (entry & (kPresent | kFileOrShared | kExclusive)) == kPresent;
  };
  if (std::ranges::none_of(entries_, is_suspect)) return;
  std::array<Scan::Region, kPages / 2> regions{};
  Scan scan;
  scan.extent = Extent::at(first_page_ << page_shift_, kPages << page_shift_);
  scan.regions = regions.data();
  scan.region_count = regions.size();
  const long count = syscall(SYS_ioctl, file_.descriptor(), Scan::kRequest, &scan);
  for (const Scan::Region& region : std::span(regions).first(std::max(count, 0L)))
    std::fill_n(entries_.begin() + ((region.extent.begin >> page_shift_) - first_page_),
                region.extent.size() >> page_shift_, 0);
}

std::optional<uint64_t> PageMap::entry_of(uint64_t page) {
  if (const uint64_t first = align_down(page, kPages); first != first_page_) {
    forget();
    const std::span bytes = std::as_writable_bytes(std::span(entries_));
    if (file_.read(first * sizeof(uint64_t), bytes) != bytes.size()) return std::nullopt;
    first_page_ = first;
    drop_zero_pages();
  }
  return entries_[page % kPages];
}

bool PageMap::has_contents(uintptr_t address) {
  return (entry_of(address >> page_shift_).value_or(kPresent) & (kPresent | kSwapped)) != 0;
}

std::optional<size_t> PageMap::resident_bytes(Extent extent) {
  if (extent.empty()) return 0;
  if (extent.size() >> page_shift_ > pages_left_) return std::nullopt;
  pages_left_ -= extent.size() >> page_shift_;
  size_t bytes = 0;
  for (uint64_t page = extent.begin >> page_shift_; page <= (extent.end - 1) >> page_shift_;
       ++page) {
    const std::optional<uint64_t> entry = entry_of(page);
    if (!entry) return std::nullopt;
    if ((*entry & kPresent) != 0)
      bytes += Extent::at(page << page_shift_, page_size()).within(extent).size();
  }
  return bytes;
}

}  // namespace cling::capture
