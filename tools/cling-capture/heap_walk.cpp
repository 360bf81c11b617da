#include "heap_walk.h"

#include "bucket.h"
#include "heap/address_space.h"
#include "heap/block_map.h"
#include "heap/central.h"
#include "modes/modes.h"
#include "modes/retiring_mode.h"

namespace cling::capture {
namespace {

using heap::BlockMap;
using heap::Bucket;
using heap::kBlockSize;

using BucketCopy = Copy<Bucket, Bucket::footprint(heap::kMostSlots) - sizeof(Bucket)>;

constexpr Extent kAllAddresses{0, uintptr_t{1} << os::kAddressBits};
constexpr size_t kLeafSpan = size_t{1} << BlockMap::kLeafShift;

// Sorted, and apart from each other whatever the target says.
std::vector<Extent> disjoint(std::vector<Extent> extents) {
  std::ranges::sort(extents, {}, &Extent::begin);
  Extent rest = kAllAddresses;
  for (Extent& extent : extents) {
    extent = extent.within(rest);
    if (!extent.empty()) rest.begin = extent.end;
  }
  std::erase_if(extents, [](Extent extent) { return extent.empty(); });
  return extents;
}

class HeapWalk {
 public:
  HeapWalk(Memory& memory, const Runtime& runtime, Ledger& ledger)
      : memory_(memory),
        target_(memory.target()),
        ledger_(ledger),
        root_(memory.value<uintptr_t>(CLING_MEMBER(BlockMap, runtime.layout.block_map, root_))),
        is_hardened_(runtime.mode.starts_with("hardened")),
        padding_(runtime.mode == "quarantine" || runtime.mode == "refcount" ? RetiringMode::kPadding
                                                                            : 0) {}

  void walk(Extent open) {
    uncounted_ = open;
    for (uintptr_t at = align_up(open.begin, kBlockSize); at < open.end;) {
      if (!load_leaf(at)) {
        at = align_up(at + 1, kLeafSpan);
        continue;
      }
      count_block(at, entries_[BlockMap::leaf_index(at)]);
      at = std::max(at + kBlockSize, align_down(uncounted_.begin, kBlockSize));
    }
    skip_to(open.end);
  }

 private:
  // False if the address has none. Leaves that overlap could make a small target seem endless.
  bool load_leaf(uintptr_t address) {
    const size_t index = BlockMap::root_index(address);
    if (std::exchange(leaf_index_, index) == index) return has_leaf_;
    const auto distance = memory_.value<uintptr_t>(root_ + index * sizeof(uintptr_t));
    const uintptr_t leaf = root_ + distance * sizeof(BlockMap::Entry);
    has_leaf_ = distance != 0 && leaves_.insert(leaf / sizeof(BlockMap::Leaf)).second;
    if (has_leaf_) memory_.read(leaf, std::as_writable_bytes(std::span(entries_)));
    return has_leaf_;
  }

  void count_block(uintptr_t block, uintptr_t entry) {
    const auto shift = static_cast<unsigned>(entry & BlockMap::kShiftMask);
    if (static_cast<intptr_t>(entry) <= 0 || shift < heap::central::kSmallestRunShift ||
        shift > BlockMap::kWholeBucketShift)
      return;
    BucketCopy bucket;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    for (uintptr_t at = block; at < block + kBlockSize; at += size_t{1} << shift)
      if (read_bucket(entry - shift + BlockMap::run_offset(at, shift), at, bucket)) count(*bucket);
  }

  // False for a starter run that is not carved yet, and for a bucket that is being made or
  // dissolved.
  bool read_bucket(uintptr_t descriptor, uintptr_t base, BucketCopy& bucket) {
    const std::span bytes = bucket.bytes;
    memory_.read(descriptor, bytes.first(sizeof(Bucket)));
    const size_t slots = bucket->slot_count;
    if (bucket->base != base || slots == 0 || slots > heap::kMostSlots || base < uncounted_.begin)
      return false;
    const Extent extent = bucket->extent();
    if (extent.empty() || extent.end > uncounted_.end ||
        slots * bucket->slot_size() > extent.size() || (bucket->is_range() && slots != 1))
      return false;
    memory_.read(descriptor + sizeof(Bucket),
                 bytes.first(Bucket::footprint(slots)).subspan(sizeof(Bucket)));
    return true;
  }

  void count(const Bucket& bucket) {
    Contents contents;
    for (size_t word = 0; word < bucket.word_count(); ++word)
      contents.live[word] = bucket.slots_in_word(word) & ~bucket.free_slots_in_word(word);
    const bool is_in_use = contents.live != Slots();
    if (is_in_use) {
      read_retired(memory_, bucket, contents);
      is_hardened_ ? read_hardened(memory_, bucket, contents)
                   : read_own_pages(memory_, bucket, contents);
    }
    const size_t objects = count_of(contents.live);
    const size_t usable = less(bucket.slot_size(), padding_);
    ledger_[bucket.site()].add(objects, contents.requested_bytes.value_or(objects * usable),
                               usable);

    skip_to(bucket.base);
    uncounted_.begin = bucket.extent().end;
    const std::optional<size_t> resident = target_.resident_bytes(bucket.extent());
    size_t rest = resident.value_or(estimate_resident(bucket));
    const auto assign = [&](uint64_t& use, const Slots& slots) {
      const bool has_holes = resident && *resident < bucket.extent().size();
      const size_t bytes = rest == 0   ? 0
                           : has_holes ? resident_in(bucket, slots)
                                       : count_of(slots) * bucket.slot_size();
      use += std::min(rest, bytes);
      rest = less(rest, bytes);
    };
    MemoryUse& use = ledger_.memory;
    assign(use.live, contents.live);
    assign(use.delayed, contents.delayed);
    assign(use.quarantined, contents.quarantined);
    (is_in_use ? use.free_slots : use.retained) += rest;
  }

  // As the heap's own census does.
  static size_t estimate_resident(const Bucket& bucket) {
    if (bucket.state == Bucket::State::kShelved) return 0;
    const size_t size = bucket.extent().size();
    return bucket.is_starter() ? size : std::min(size, bucket.resident_bytes());
  }

  size_t resident_in(const Bucket& bucket, const Slots& slots) {
    size_t bytes = 0;
    for (size_t word = 0; word < bucket.word_count(); ++word) {
      for (uint64_t bits = slots[word]; bits != 0; bits &= bits + (bits & -bits)) {
        const int first = std::countr_zero(bits);
        const Extent run = Extent::at(bucket.address_of_slot(word * heap::kSlotsPerWord + first),
                                      std::countr_one(bits >> first) * bucket.slot_size());
        bytes += target_.resident_bytes(run).value_or(run.size());
      }
    }
    return bytes;
  }

  void skip_to(uintptr_t address) {
    ledger_.memory.retained += target_.resident_bytes({uncounted_.begin, address}).value_or(0);
  }

  Memory& memory_;
  Target& target_;
  Ledger& ledger_;
  const uintptr_t root_;
  const bool is_hardened_;
  const size_t padding_;
  // What is left of the reservation.
  Extent uncounted_;
  std::set<uintptr_t> leaves_;
  size_t leaf_index_ = SIZE_MAX;
  bool has_leaf_ = false;
  std::vector<uintptr_t> entries_ = std::vector<uintptr_t>(BlockMap::kLeafLength);
};

}  // namespace

void walk_heap(Memory& memory, const Runtime& runtime, Ledger& ledger) {
  using heap::AddressSpace;
  std::vector<Extent> open;
  const auto space = memory.copy(runtime.get<AddressSpace>(&Layout::address_space));
  memory.for_each_in_list(space->newest_.load(), [&](const AddressSpace::Reservation& it) {
    open.push_back({it.extent.begin, it.open_end});
    return it.older;
  });
  HeapWalk walk(memory, runtime, ledger);
  for (const Extent extent : disjoint(open)) walk.walk(extent);
}

void walk_meta_heap(Memory& memory, const Runtime& runtime, Ledger& ledger) {
  using meta_heap::Mapping;
  std::vector<Extent> used;
  const auto* newest = memory.value<const Mapping*>(address_of(runtime.layout.newest_meta_mapping));
  memory.for_each_in_list(newest, [&](const Mapping& it) {
    used.push_back(Extent{it.extent.begin, it.next}.outer(os::kSmallestPageSize));
    return it.older;
  });
  for (const Extent extent : disjoint(used))
    ledger.memory.meta += memory.target().resident_bytes(extent).value_or(extent.size());
}

}  // namespace cling::capture
