// The meta-heap: private memory for all allocator state. It has mappings of its own, at a random
// place and between guard pages, so no overflow or dangling write in the heap reaches it. Nothing
// in it is ever freed, which lets any thread follow a pointer to state without a lock.
#pragma once

#include <atomic>
#include <cstddef>
#include <new>
#include <string_view>
#include <utility>

#include "os/extent.h"
#include "os/lock.h"
#include "support/callback.h"

namespace cling::meta_heap {

// Stands at the start of each mapping.
struct Mapping {
  Extent extent;
  const Mapping* older;
  std::atomic<uintptr_t> next;
};

// Zeroed memory, or null. Any number of threads may call it at once. It takes lock() only when it
// needs another mapping.
void* allocate(size_t size, size_t alignment);
// The same, for a caller that holds lock().
void* allocate(size_t size, size_t alignment, const os::Hold& of_lock);

template <class T, class... Arguments>
T* create(Arguments&&... arguments) {
  void* memory = allocate(sizeof(T), alignof(T));
  return memory == nullptr ? nullptr : new (memory) T(std::forward<Arguments>(arguments)...);
}

// For a T whose zero bytes are a valid value. Pages stay untouched until they are used.
template <class T>
T* create_zeroed_array(size_t count, size_t alignment = alignof(T)) {
  return static_cast<T*>(
      allocate(count * sizeof(T), alignment));  // NOLINT(bugprone-sizeof-expression)
}

// A copy with a terminating NUL, or null.
const char* copy_string(std::string_view text);

// The bytes handed out so far.
size_t used_bytes();

// Takes no lock.
void for_each_mapping(Callback<void(Extent)> visit);

// See support/layout.h.
void publish();

// The lock for mapping more memory, which the heap's address space takes too: the kernel makes such
// calls take turns anyway. It is the innermost lock of all.
os::Lock& lock();

}  // namespace cling::meta_heap
