#include "api/objects.h"

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "api/arguments.h"
#include "api/bypass.h"
#include "api/checks/mismatch.h"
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

[[gnu::noinline]] void release_with_care(void* object, Family family) {
  if (object == nullptr) return;
  if (is_foreign(object)) [[unlikely]]
    return release_foreign(object);
  if (checks::checks_families && family != Family::kAny) {
    const size_t alignment =
        family == Family::kMalloc ? checks::kAnyAlignment : heap::kMinimumAlignment;
    object = checks::check_family(object, Operation::kFree, family, alignment);
  }
  site::note_release(object);
  mode().release(object);
}

[[gnu::noinline]] void* reallocate_with_care(void* object, size_t size) {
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

[[gnu::noinline]] void* reallocate_checked(void* object, size_t size, Family family) {
  if (family != Family::kAny)
    checks::check_family(object, Operation::kRealloc, family, checks::kAnyAlignment);
  void* resized = reallocate_with_care(object, size);
  checks::note_origin(resized, family, 1);
  return resized;
}

template <Family kFamily>
[[gnu::noinline]] void* reallocate_slowly(void* object, size_t size) {
  return checks::checks_families ? reallocate_checked(object, size, kFamily)
                                 : reallocate_with_care(object, size);
}

}  // namespace

template <Family kFamily>
void release_slowly(void* object, heap::Bucket* bucket) {
  // The bucket of a module's link_map is watched.
  if (bucket == nullptr || bucket->is_watched) [[unlikely]]
    return release_with_care(object, kFamily);
  if (auto* thread = static_cast<hardened::ThreadState*>(heap::this_thread.mode_state))
    return hardened::release(object, *bucket, thread);
  if (!is_known_to_be_process_malloc()) [[unlikely]]
    return release_with_care(object, kFamily);
  if (detail::is_release_plain) return heap::release_remotely(object, *bucket);
  if (checks::checks_families) return release_with_care(object, kFamily);
  detail::started_mode.load()->release_from(object, *bucket);
}
template void release_slowly<Family::kAny>(void*, heap::Bucket*);
template void release_slowly<Family::kMalloc>(void*, heap::Bucket*);
template void release_slowly<Family::kNew>(void*, heap::Bucket*);

template <Family kFamily>
void* reallocate(void* object, size_t size) {
  return heap::reallocate_fast(heap::this_thread.freeing, object, size, reallocate_slowly<kFamily>);
}
template void* reallocate<Family::kAny>(void*, size_t);
template void* reallocate<Family::kMalloc>(void*, size_t);

size_t usable_size_slowly(const void* object) {
  if (object == nullptr) return 0;
  if (is_foreign(object)) [[unlikely]]
    return foreign_size(object);
  return mode().inspect(object, Operation::kUsableSize).size;
}

}  // namespace cling
