// Records that the stronger modes hang on a bucket, a bin or a thread's heap.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>

#include "os/extent.h"
#include "support/meta_heap.h"

namespace cling {

// Each belongs to the one type of that name, which has it as its `kKind`.
enum class AttachmentKind : uint8_t {
  kCandidates = 1,
  kPageRecords,
  kRangeRecord,
  kRetiredSlots,
  kRevocation,
  kSlotRecords,
  kThreadState,
};

// At most one record of each type, in one word. Any thread may find or add one with no lock, and
// none is ever removed. Zero bytes are a valid value, with no record.
//
// Records form a chain in the order of their adding. A link is a record's address plus its kind, so
// finding the first costs no more loads than following a pointer.
class Attachments {
 public:
  // Null if there is none.
  template <class T>
  [[gnu::always_inline]] T* find() const {
    const uintptr_t first = std::atomic_ref(link_).load();
    const uintptr_t address = first - static_cast<uintptr_t>(T::kKind);
    if (address % kKindLimit != 0) [[unlikely]]
      return first == 0 ? nullptr : pointer_to<T>(find_after(first, T::kKind));
    if (address == 0) __builtin_unreachable();
    return pointer_to<T>(address);
  }

  // Makes a record that has `tail_size` zero bytes after it, and gives that, or the one that
  // another thread added first. Null if the meta-heap is exhausted.
  template <class T, class... Arguments>
  T* add(size_t tail_size, Arguments&&... arguments) {
    static_assert(static_cast<uintptr_t>(T::kKind) < kKindLimit);
    constexpr size_t kAlignment = std::max(alignof(T), kKindLimit);
    void* memory = meta_heap::allocate(kAlignment + sizeof(T) + tail_size, kAlignment);
    if (memory == nullptr) return nullptr;
    const uintptr_t address = address_of(memory) + kAlignment;
    new (pointer_to(address)) T(std::forward<Arguments>(arguments)...);
    return pointer_to<T>(append(address, T::kKind));
  }

 private:
  static constexpr size_t kKindLimit = 8;

  static AttachmentKind kind_in(uintptr_t link) { return AttachmentKind(link % kKindLimit); }
  static uintptr_t address_in(uintptr_t link) { return align_down(link, kKindLimit); }
  // Each record's link to the next lies just before it.
  static uintptr_t& link_after(uintptr_t link) {
    return pointer_to<uintptr_t>(address_in(link))[-1];
  }

  [[gnu::always_inline]] static uintptr_t find_after(uintptr_t link, AttachmentKind kind) {
    do link = std::atomic_ref(link_after(link)).load();
    while (link != 0 && kind_in(link) != kind);
    return address_in(link);
  }

  uintptr_t append(uintptr_t address, AttachmentKind kind) {
    const uintptr_t added = address + static_cast<uintptr_t>(kind);
    for (uintptr_t* place = &link_;;) {
      uintptr_t found = 0;
      if (std::atomic_ref(*place).compare_exchange_strong(found, added)) return address;
      if (kind_in(found) == kind) return address_in(found);
      place = &link_after(found);
    }
  }

  // Not a std::atomic, so that a bin can be assigned.
  mutable uintptr_t link_ = 0;
};

// The array that follows an attached record.
template <class Element, class T>
Element* tail_of(const T& record) {
  static_assert(alignof(Element) <= alignof(T));
  return pointer_to<Element>(address_of(&record + 1));
}

}  // namespace cling
