#include "scan/roots.h"

#include <algorithm>
#include <array>
#include <optional>

#include "heap/central.h"
#include "os/context.h"
#include "os/emulator.h"
#include "os/mappings.h"
#include "os/pages.h"
#include "os/safe_read.h"
#include "scan/shared_reading.h"
#include "scan/threads.h"
#include "support/meta_heap.h"

namespace cling::scan {
namespace {

using Kind = os::Mapping::Kind;
using enum Health::ScanFailure;

// Where the kernel does not say which pages are used, a mapping may have this much that is not.
constexpr size_t kMostUnusedBytes = 4096 * kMiB;

// Each search writes this, and must then come upon it. A sandbox may give files of /proc that are
// empty, or that describe other addresses.
constinit volatile bool landmark = false;

// One pass over the address space. Stacks, thread-local storage and globals need no special care:
// each lies in some private mapping. Even the part of a stack below its pointer is read, because
// a coroutine's stack may be an array within another's frame.
class Search {
 public:
  Search(Target& target, const Filter& filter, std::span<const Extent> excluded,
         std::span<const Extent> tracked, os::PageSource source)
      : target_(target),
        filter_(filter),
        excluded_(excluded),
        tracked_(tracked),
        pages_(source),
        direct_(target, filter) {}

  Roots::Found run() {
    landmark = true;
    for_each_register_set([&](Words words) { search(words); });
    target_.for_each_extra_root([&](Extent extent) { search(words_of(extent)); });
    search_private_mappings();
    if (saw_shared_) search_shared_mappings();
    found_.bytes_read += direct_.finish();
    if (!saw_landmark_) fail(kMappings);
    return found_;
  }

 private:
  bool has_failed() const { return found_.failure != kNone; }
  void fail(Health::ScanFailure failure) {
    if (!has_failed()) found_.failure = failure;
  }

  void search_private_mappings() {
    os::MappingList list(pages_.needs_detailed_mappings(), text_);
    while (const std::optional<os::Mapping> mapping = list.next()) {
      ++found_.mappings;
      if (mapping->kind == Kind::kSharedAnonymous)
        for_each_included(mapping->extent, [&](Extent) { saw_shared_ = true; });
      else if (mapping->kind != Kind::kOther && mapping->private_bytes != 0)
        search_mapping(*mapping);
    }
    if (!list.is_complete()) fail(kMappings);
  }

  // Reading a hole in shared memory would fill it, and only the details tell a hole from a page
  // in swap space.
  void search_shared_mappings() {
    const bool swap_in_use = os::is_swap_in_use();
    os::MappingList list(swap_in_use, text_);
    while (std::optional<os::Mapping> mapping = list.next()) {
      mapping->may_have_swapped_pages &= swap_in_use;
      if (mapping->kind == Kind::kSharedAnonymous) search_mapping(*mapping);
    }
    if (!list.is_complete()) fail(kMappings);
  }

  void for_each_included(Extent extent, Callback<void(Extent)> visit) const {
    auto gap = std::ranges::upper_bound(excluded_, extent.begin, {}, &Extent::end);
    for (; gap != excluded_.end() && gap->begin < extent.end; ++gap) {
      if (extent.begin < gap->begin) visit({extent.begin, gap->begin});
      extent.begin = gap->end;
    }
    if (!extent.empty()) visit(extent);
  }

  bool is_tracked(const os::Mapping& mapping) const {
    const auto found = std::ranges::upper_bound(tracked_, mapping.extent.begin, {}, &Extent::end);
    return mapping.kind == Kind::kPrivate && found != tracked_.end() &&
           mapping.extent.within(*found) == mapping.extent;
  }

  size_t most_to_copy_from(const os::Mapping& mapping) {
    if (!pages_.is_blind_to(mapping)) return SIZE_MAX;
    if (mapping.kind == Kind::kSharedAnonymous) return os::UsedPages::kLargestFilled;
    return std::min(mapping.private_bytes, mapping.extent.size()) + kMostUnusedBytes;
  }

  void search_mapping(const os::Mapping& mapping) {
    const bool skips_unwritten = is_tracked(mapping);
    for_each_included(mapping.extent, [&](Extent included) {
      copy_allowance_ = most_to_copy_from(mapping);
      for (Extent rest = included.outer(os::host().page_size); !rest.empty() && !has_failed();) {
        for (const os::PageRun& run : pages_.next(mapping, rest, skips_unwritten))
          search_run(mapping, {run.extent.within(included), run.resident});
      }
    });
    opened_.reset();
  }

  void search_run(const os::Mapping& mapping, const os::PageRun& run) {
    saw_landmark_ |= run.extent.contains(address_of(&landmark));
    // Only a thread of this process could take such pages away. Anyone can truncate a file.
    if (run.resident && mapping.readable && mapping.kind == Kind::kPrivate)
      return direct_.add(run.extent);
    target_.for_each_live_part(
        run.extent, [&](Extent part) { copy_and_search(mapping, part.inner(sizeof(uintptr_t))); });
  }

  // A page that fails though its mapping is readable is a guard region or beyond its file, and
  // holds nothing. A process that may not be debugged has to open a closed mapping to read it.
  std::optional<size_t> copy(const os::Mapping& mapping, uintptr_t from, std::span<std::byte> to) {
    if (!mapping.readable && !opened_) {
      if (const size_t length = reader_.read_protected(from, to).value_or(0)) return length;
      opened_.emplace(mapping);
    }
    return mapping.readable || *opened_ ? reader_.read(from, to) : std::nullopt;
  }

  void copy_and_search(const os::Mapping& mapping, Extent rest) {
    if (rest.size() > copy_allowance_) return fail(kTooSparse);
    copy_allowance_ -= rest.size();
    while (!rest.empty() && !has_failed()) {
      const std::span buffer = std::as_writable_bytes(std::span(copy_));
      const std::optional<size_t> length =
          copy(mapping, rest.begin, buffer.first(std::min(buffer.size(), rest.size())));
      if (!length) return fail(kUnreadable);
      search({copy_.data(), *length / sizeof(uintptr_t)});
      rest.begin =
          *length != 0 ? rest.begin + *length : align_up(rest.begin + 1, os::host().page_size);
    }
  }

  void search(Words words) {
    filter_.search(words, [&](uintptr_t address) { target_.mark(address); });
    found_.bytes_read += words.size_bytes();
  }

  Target& target_;
  const Filter& filter_;
  const std::span<const Extent> excluded_;
  const std::span<const Extent> tracked_;
  const os::AllKeysOpen keys_;
  const os::TagsIgnored tags_;
  os::UsedPages pages_;
  os::SafeReader reader_;
  SharedReading direct_;
  Roots::Found found_;
  // These two are for the mapping in hand.
  size_t copy_allowance_ = 0;
  std::optional<os::MadeReadable> opened_;
  bool saw_shared_ = false;
  bool saw_landmark_ = false;
  std::array<char, 4 * kKiB> text_;
  std::array<uintptr_t, 32 * kKiB / sizeof(uintptr_t)> copy_;
};

void for_each_excluded(Target& target, Callback<void(Extent)> visit) {
  meta_heap::for_each_mapping(visit);
  heap::central::for_each_address_holder(visit);
  target.for_each_excluded(visit);
}

}  // namespace

void Roots::prepare(Target& target) {
  size_t count = 0;
  for_each_excluded(target, [&](Extent) { ++count; });
  reserve(count);
}

// Sorted and disjoint. What does not fit is read like any other memory, which can only pin more.
std::span<const Extent> Roots::list_excluded(Target& target) {
  size_t count = 0;
  for_each_excluded(target, [&](Extent extent) {
    if (count < excluded_.size() && !extent.empty()) excluded_[count++] = extent;
  });
  const std::span<Extent> listed = excluded_.items().first(count);
  std::ranges::sort(listed, {}, &Extent::begin);
  size_t merged = 0;
  for (const Extent extent : listed) {
    if (merged != 0 && extent.begin <= listed[merged - 1].end)
      listed[merged - 1].end = std::max(listed[merged - 1].end, extent.end);
    else
      listed[merged++] = extent;
  }
  return listed.first(merged);
}

Roots::Found Roots::search(Target& target, const Filter& filter, std::span<const Extent> tracked) {
  return Search(target, filter, list_excluded(target), tracked, best_source_).run();
}

}  // namespace cling::scan
