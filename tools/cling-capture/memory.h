// The target's memory, as copies of the library's own types. A pointer in a copy is an address in
// the target, and is only ever followed through this class.
#pragma once

#include <array>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "support/attachments.h"
#include "support/growing_array.h"
#include "support/sparse_array.h"
#include "target.h"

namespace cling::capture {

// The bytes of a T, which need not be copyable, and room for what follows it.
template <class T, size_t kTailSize = 0>
struct Copy {
  const T& operator*() const { return *reinterpret_cast<const T*>(bytes.data()); }
  const T* operator->() const { return &**this; }

  alignas(T) std::array<std::byte, sizeof(T) + kTailSize> bytes;
};

// Where a member of the target's object is.
#define CLING_MEMBER(Type, object, name) (address_of(object) + offsetof(Type, name))

class Memory {
 public:
  explicit Memory(Target& target) : target_(target), windows_(kWindows) {}

  Target& target() const { return target_; }

  // What is not there reads as zeroes.
  void read(uintptr_t address, std::span<std::byte> bytes);
  // Later reads see what has changed since earlier ones.
  void refresh();

  template <class T>
  Copy<T> copy(uintptr_t address) {
    Copy<T> result;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    read(address, result.bytes);
    return result;
  }
  template <class T>
  Copy<T> copy(const T* pointer) {
    return copy<T>(address_of(pointer));
  }
  template <class T>
  T value(uintptr_t address) {
    return *copy<T>(address);
  }

  std::string bytes(uintptr_t address, size_t size);
  // Up to its NUL, or the first `longest` bytes. A target can name one text a million times, so
  // past a limit for all of them they are empty.
  std::string text(uintptr_t address, size_t longest);

  // These two give null for an element that was never made.
  template <class T, size_t kCapacity, size_t kFirst>
  const T* element(const GrowingArray<T, kCapacity, kFirst>* array, size_t index) {
    using Array = GrowingArray<T, kCapacity, kFirst>;
    if (index >= kCapacity) return nullptr;
    const size_t chunk = Array::chunk_of(index);
    return in_chunk<T>(CLING_MEMBER(Array, array, chunks_), chunk, index - Array::start_of(chunk));
  }
  template <class T, size_t kCapacity, size_t kLength>
  const T* element(const SparseArray<T, kCapacity, kLength>* array, size_t index) {
    using Array = SparseArray<T, kCapacity, kLength>;
    const auto chunks = value<uintptr_t>(CLING_MEMBER(Array, array, chunks_));
    if (index >= kCapacity || chunks == 0) return nullptr;
    return in_chunk<T>(chunks, index / kLength, index % kLength);
  }

  // Null if there is none.
  template <class T>
  const T* attached(const Attachments& attachments) {
    return pointer_to<const T>(find_attachment(attachments.link_, T::kKind));
  }

  // Follows a list to its end, or to an item that it has met before. `visit` gives the next. Items
  // are read afresh: the first may be newer than what is kept of its page, and would hide the rest.
  template <class T>
  void for_each_in_list(const T* item, auto visit) {
    for (std::set<const T*> seen;
         item != nullptr && seen.size() < kLongestList && seen.insert(item).second;) {
      Copy<T> fresh{};
      target_.refresh();
      target_.read(address_of(item), fresh.bytes);
      item = visit(*fresh);
    }
  }

 private:
  static constexpr size_t kWindowSize = 16 * kKiB;
  static constexpr size_t kWindows = 8192;
  // Each item of any list stands for a mapping.
  static constexpr size_t kLongestList = size_t{1} << 20;

  struct Window {
    uintptr_t address = 1;
    std::unique_ptr<std::array<std::byte, kWindowSize>> bytes;
  };

  template <class T>
  const T* in_chunk(uintptr_t chunks, size_t chunk, size_t index) {
    const auto start = value<uintptr_t>(chunks + chunk * sizeof(uintptr_t));
    return start == 0 ? nullptr : pointer_to<const T>(start + index * sizeof(T));
  }
  uintptr_t find_attachment(uintptr_t link, AttachmentKind kind);

  Target& target_;
  std::vector<Window> windows_;
  size_t text_bytes_left_ = 256 * kMiB;
};

}  // namespace cling::capture
