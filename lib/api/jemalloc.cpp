// jemalloc's functions that take flags. Those for arenas and thread caches are accepted, and mean
// nothing here: the site chooses the pool.

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>

#include "api/allocation.h"
#include "api/bypass.h"
#include "api/export.h"
#include "api/objects.h"
#include "api/other_allocators.h"
#include "modes/zero_on_free/wipe.h"

namespace cling {
namespace {

using extension::alignment_of;

constexpr int kZero = 0x40;

// Whether malloc could make the same request.
bool is_plain(int flags) {
  return (flags & (kZero | extension::kAlignmentBits)) <= std::countr_zero(heap::kMinimumAlignment);
}

// The flag covers every usable byte, since a later rallocx zeroes only what it adds to those.
void zero_from(void* object, size_t offset) {
  const size_t usable = usable_size(object);
  if (offset >= usable) return;
  const Extent bytes{address_of(object) + offset, address_of(object) + usable};
  if (is_foreign(object)) return void(std::memset(pointer_to(bytes.begin), 0, bytes.size()));
  mode().will_wipe(bytes);
  wipe(bytes);
}

[[gnu::noinline]] void* allocate_zeroed(Order order, Frame caller) {
  void* object = allocate_slowly(order.zeroed(), kCaller, nullptr, caller);
  // A malloc that is not ours need not have a malloc_usable_size.
  if (object != nullptr && !is_foreign(object)) zero_from(object, order.size);
  return object;
}

void* move_aligned(void* object, size_t old_size, size_t size, size_t alignment) {
  if (!is_foreign(object)) return mode().reallocate_by_moving(object, size, alignment);
  void* moved = allocate_bypassed(Order{size}.aligned(alignment));
  if (moved == nullptr) return nullptr;
  std::memcpy(moved, object, std::min(size, old_size));
  release(object);
  return moved;
}

void* reallocate_aligned(void* object, size_t old_size, size_t size, size_t alignment) {
  const bool fits = size <= old_size && address_of(object) % alignment == 0;
  if (fits && heap::stays_in_place(size, old_size)) return object;
  void* moved = heap::move_with_room(
      size, old_size, [&](size_t room) { return move_aligned(object, old_size, room, alignment); });
  if (moved == nullptr && !fits) errno = ENOMEM;
  return moved == nullptr && fits ? object : moved;
}

[[gnu::noinline]] void* reallocate_with_flags(void* object, size_t size, int flags) {
  const size_t old_size = usable_size(object);
  const size_t alignment = alignment_of(flags);
  void* resized = alignment == heap::kMinimumAlignment
                      ? reallocate(object, size)
                      : reallocate_aligned(object, old_size, size, alignment);
  if (resized != nullptr && (flags & kZero) != 0) zero_from(resized, std::min(old_size, size));
  return resized;
}

}  // namespace
}  // namespace cling

using namespace cling;

CLING_INTERPOSER void* mallocx(size_t size, int flags) noexcept {
  const Order order =
      Order{.size = size, .policy = extension::kPolicy}.aligned(alignment_of(flags));
  return (flags & kZero) == 0 ? allocate(order) : allocate_zeroed(order, CLING_CALLER_AGAIN());
}

// jemalloc leaves a size of zero undefined. Null must mean that the object is still there.
CLING_INTERPOSER void* rallocx(void* object, size_t size, int flags) noexcept {
  size = std::max<size_t>(size, 1);
  return is_plain(flags) ? reallocate(object, size) : reallocate_with_flags(object, size, flags);
}

// The result says how far the object has changed in place, and here it never does.
CLING_INTERPOSER size_t xallocx(void* object, size_t /*size*/, size_t /*extra*/,
                                int /*flags*/) noexcept {
  return usable_size(object);
}

CLING_INTERPOSER size_t sallocx(const void* object, int /*flags*/) noexcept {
  return usable_size(object);
}

CLING_INTERPOSER size_t nallocx(size_t size, int flags) noexcept {
  return extension::promised_size(size, flags);
}

CLING_INTERPOSER void dallocx(void* object, int /*flags*/) noexcept { release(object); }

CLING_INTERPOSER void sdallocx(void* object, size_t /*size*/, int /*flags*/) noexcept {
  release(object);
}
