#include "heap/heap.h"

#include <algorithm>
#include <cstring>

#include "heap/central.h"
#include "heap/contents.h"
#include "heap/huge_pages.h"
#include "heap/reclaim.h"

namespace cling::heap {
namespace {

// The smallest size whose class has the alignment. Zero if that takes a range.
size_t slot_size_for(const Request& request) {
  if (request.size > kLargestSlot || request.alignment > kBlockSize) return 0;
  return align_up(std::max<size_t>(request.size, 1),
                  std::max(request.alignment, kMinimumAlignment));
}

void* allocate_range(ThreadHeap& heap, const Request& request, size_t capacity, size_t copied) {
  using enum ThreadHeap::Contents;
  const size_t size = std::max<size_t>(request.size, 1);
  const auto [range, contents] = heap.take_range(
      request.site, size, std::max({size, capacity, kLargestSlot + 1}), request.alignment);
  if (range == nullptr) return nullptr;
  if (request.is_zeroed && contents != kZero) zero_again(range->extent(), size, contents == kDirty);
  note_new_range(*range, capacity, contents == kDirty);
  if (contents != kDirty && copied < kSmallestMovable) fetch_pages(Extent::at(range->base, copied));
  return pointer_to(range->base);
}

void* try_allocate(ThreadHeap& heap, const Request& request, size_t capacity, size_t copied) {
  if (slot_size_for(request) == 0) return allocate_range(heap, request, capacity, copied);
  const Shape shape = shape_of(request);
  void* object = heap.take_slot(shape.key, shape.slot_size);
  return object != nullptr && request.is_zeroed ? std::memset(object, 0, request.size) : object;
}

}  // namespace

Shape shape_of(const Request& request) {
  const size_t size = slot_size_for(request);
  if (request.is_first_size && request.alignment <= kMinimumAlignment)
    return {{request.site, SizeClass::exact()}, size};
  const SizeClass size_class = SizeClass::of_slot(size);
  return {{request.site, size_class}, size_class.size()};
}

[[gnu::noinline]] void* allocate_with_capacity(const Request& request, size_t capacity,
                                               size_t copied) {
  if (request.size > kLargestObject || request.alignment > kLargestObject) return nullptr;
  ThreadHeap* heap = threads::own_heap();
  if (heap == nullptr) return nullptr;
  if (void* object = try_allocate(*heap, request, capacity, copied)) [[likely]]
    return object;
  // Other threads may be keeping free buckets of this very site.
  if (could_reuse_serve(request.size, request.alignment)) reclaim::trim();
  return try_allocate(*heap, request, 0, copied);
}

// A bucket is reused whole. A small request may also want for no more than a descriptor or a guard.
bool could_reuse_serve(size_t size, size_t alignment) {
  return std::max(size, alignment) <= std::max(central::largest_request(), kMiB);
}

void* allocate(const Request& request) { return allocate_with_capacity(request, 0); }

std::optional<Slot> find_slot(uintptr_t address) {
  Bucket* bucket = block_map.find(address);
  if (bucket == nullptr || !bucket->is_described() || !bucket->extent().contains(address))
    return std::nullopt;
  const size_t index = bucket->is_range() ? 0 : (address - bucket->base) / bucket->slot_size();
  return index < bucket->slot_count ? std::optional(Slot{bucket, index}) : std::nullopt;
}

std::optional<report::Object> find_object(uintptr_t address) {
  const std::optional<Slot> slot = find_slot(address);
  return slot ? std::optional(slot->object()) : std::nullopt;
}

void report_bad_pointer(const void* object, Operation operation) {
  report::bad_pointer(operation, address_of(object), find_object(address_of(object)));
}

}  // namespace cling::heap
