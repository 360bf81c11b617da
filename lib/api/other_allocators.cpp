#include "api/other_allocators.h"

#include <malloc.h>

namespace cling::extension {
namespace {

// The process's malloc may be built on these very functions.
constinit thread_local bool is_in_process_malloc = false;

}  // namespace

void* allocate(Frame caller, size_t size, SizeArgument argument, size_t alignment, bool is_zeroed,
               site::Destination known) {
  if (!is_known_to_be_unused() || is_in_process_malloc) [[likely]]
    return cling::allocate(find_destination(caller, size, argument, known), size, alignment,
                           is_zeroed);
  is_in_process_malloc = true;
  void* object = allocate_bypassed(size, alignment, is_zeroed);
  is_in_process_malloc = false;
  return object;
}

size_t usable_size(const void* object) {
  if (const size_t size = heap::usable_size_fast(heap::this_thread.freeing, object)) return size;
  if (object == nullptr) return 0;
  if (!is_foreign(object) || is_in_process_malloc) [[likely]]
    return mode().inspect(object, Operation::kUsableSize).size;
  is_in_process_malloc = true;
  const size_t size = malloc_usable_size(const_cast<void*>(object));
  is_in_process_malloc = false;
  return size;
}

}  // namespace cling::extension
