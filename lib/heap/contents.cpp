#include "heap/contents.h"

#include <algorithm>
#include <cstring>

#include "heap/address_space.h"
#include "heap/block_map.h"
#include "heap/huge_pages.h"
#include "os/pages.h"
#include "os/processor.h"

namespace cling::heap {
namespace {

constexpr size_t kSample = 4 * kKiB;
// Between these sizes, the last object shows whether the next is likely to use its pages. Beyond
// them, programs count on calloc leaving pages untouched.
constexpr size_t kSmallestSampledWipe = 256 * kKiB;
constexpr size_t kLargestWipe = 32 * kMiB;
// A big object is copied in pieces, so that its old and new pages are not all there at once.
constexpr size_t kMovePiece = 4 * os::kHugePageSize;

// It takes an odd page, since a sparse table is most often touched at round offsets.
bool has_data_at(Extent object, size_t percent) {
  const size_t offset = align_down(object.size() / 100 * percent, kSample) | kSample;
  const Extent sample = Extent::at(align_down(object.begin + offset, kSample), kSample);
  return sample.end <= object.end && os::is_readable(sample.begin) && !is_zero(sample);
}

void copy(uintptr_t target, Extent source) {
  std::memcpy(pointer_to(target), pointer_to(source.begin), source.size());
}

void copy_piece(uintptr_t target, Extent source) {
  const Extent pages = Extent::at(target, source.size());
  if (looks_filled(source) || !return_pages(pages)) {
    fetch_pages(pages);
    copy(target, source);
  } else {
    for (size_t done = 0; done < source.size(); done += kSample) {
      const Extent part = Extent::at(source.begin + done, kSample);
      if (!is_zero(part)) copy(target + done, part);
    }
  }
  return_pages(source);
}

[[gnu::noinline]] void move_big_object(uintptr_t target, Extent source) {
  sample_range(*block_map.find(source.begin));
  const bool is_filled = looks_filled(source);
  const Extent growth =
      Extent::at(target + source.size(), source.size()).within(block_map.find(target)->extent());
  const size_t moved = move_pages(target, source);
  source.begin += moved;
  target += moved;
  while (!source.empty()) {
    const size_t piece = std::min(source.size(), align_up(target + 1, kMovePiece) - target);
    copy_piece(target, Extent::at(source.begin, piece));
    source.begin += piece;
    target += piece;
  }
  if (is_filled && !are_new_pages_locked()) expect_filling(growth);
}

}  // namespace

// If the first byte is zero and each equals the next, all are. libc's memcmp is vectorised.
bool is_zero(Extent bytes) {
  const auto* first = pointer_to<const char>(bytes.begin);
  return bytes.empty() || (*first == 0 && std::memcmp(first, first + 1, bytes.size() - 1) == 0);
}

bool looks_filled(Extent object) {
  return has_data_at(object, 93) && has_data_at(object, 61) && has_data_at(object, 37);
}

// Pages that were discarded may have been locked then, or written to since.
void zero_again(Extent range, size_t size, bool has_pages) {
  const Extent object = Extent::at(range.begin, size);
  const bool was_used = has_pages && (size < kSmallestSampledWipe || has_data_at(object, 37));
  const bool overwrites = was_used && size <= kLargestWipe;
  const bool was_filled = was_used && !overwrites && looks_filled(object);
  if (overwrites || !return_pages(range)) std::memset(pointer_to(range.begin), 0, size);
  if (was_filled) expect_filling(object);
}

void move_contents(void* target, void* source, size_t size) {
  if (size >= kSmallestMovable) [[unlikely]]
    return move_big_object(address_of(target), Extent::at(address_of(source), size));
  std::memcpy(target, source, size);
}

}  // namespace cling::heap
