#include "api/objects.h"

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "api/arguments.h"
#include "api/bypass.h"
#include "api/fork.h"
#include "api/own_functions.h"
#include "api/runtime.h"
#include "modes/hardened/hardened.h"
#include "site/sites.h"

namespace cling {
namespace {

// Shrinking never fails. An object that has nowhere to move to stays as it is.
[[gnu::cold]] void* keep_or_fail(void* object, size_t size) {
  return size <= mode().inspect(object, Operation::kRealloc).size ? object : fail_with(ENOMEM);
}

[[gnu::cold]] void* copy_and_keep(const void* object, size_t size) {
  const size_t kept = std::min(size, mode().inspect(object, Operation::kRealloc).size);
  void* copy = cling_own_malloc(size);
  return copy != nullptr ? std::memcpy(copy, object, kept) : nullptr;
}

[[gnu::noinline]] void release_with_care(void* object) {
  if (object == nullptr) return;
  if (is_foreign(object)) [[unlikely]]
    return release_foreign(object);
  site::note_release(object);
  mode().release(object);
}

[[gnu::noinline]] void* reallocate_slowly(void* object, size_t size) {
  if (size == 0) {
    release(object);
    return nullptr;
  }
  if (is_foreign(object)) [[unlikely]]
    return reallocate_foreign(object, size);
  if (libc_fork::is_registering) [[unlikely]]
    return copy_and_keep(object, size);
  void* moved = mode().reallocate(object, size);
  return moved != nullptr ? moved : keep_or_fail(object, size);
}

}  // namespace

void release_slowly(void* object, heap::Bucket* bucket) {
  // The bucket of a module's link_map is watched.
  if (bucket == nullptr || bucket->is_watched) [[unlikely]]
    return release_with_care(object);
  if (auto* thread = static_cast<hardened::ThreadState*>(heap::this_thread.mode_state))
    return hardened::release(object, *bucket, thread);
  if (!is_known_to_be_process_malloc()) [[unlikely]]
    return release_with_care(object);
  detail::is_release_plain ? heap::release_remotely(object, *bucket)
                           : detail::started_mode.load()->release_from(object, *bucket);
}

void* reallocate(void* object, size_t size) {
  return heap::reallocate_fast(heap::this_thread.freeing, object, size, reallocate_slowly);
}

size_t usable_size_slowly(const void* object) {
  if (object == nullptr) return 0;
  if (is_foreign(object)) [[unlikely]]
    return foreign_size(object);
  return mode().inspect(object, Operation::kUsableSize).size;
}

}  // namespace cling
