#include "api/sized_release.h"

#include <algorithm>
#include <bit>

#include "api/checks/mismatch.h"
#include "api/runtime.h"
#include "modes/hardened/objects.h"
#include "os/sealed.h"

namespace cling {
namespace {

// A library that has a C++ runtime of its own inside asks malloc for one byte in place of none, and
// aligned_alloc for a multiple of the alignment.
bool could_be_asked_as(size_t asked, size_t stated, size_t alignment) {
  stated = std::max<size_t>(stated, 1);
  return asked == stated ||
         (std::has_single_bit(alignment) && asked == align_up(stated, alignment));
}

[[gnu::noinline]] void examine(const void* pointer, size_t size, size_t alignment) {
  // A malloc in front of ours may ask for more than it was asked for.
  if (pointer == nullptr || !is_known_to_be_process_malloc() || is_malloc_wrapped()) return;
  const report::Object object = mode().inspect(pointer, Operation::kFree);
  if (object.address == 0) return;
  if (object.size != size && !could_be_asked_as(object.size, size, alignment))
    report::wrong_size(object, size);
  // A sampled object's alignment is not kept.
  const std::optional<hardened::Asked> asked = hardened::asked_for(object.address);
  if (asked && asked->alignment != std::max(alignment, heap::kMinimumAlignment))
    report::wrong_alignment(object, asked->alignment, alignment);
}

}  // namespace

CLING_SEALED constinit bool checks_sizes = false;

void check_size(const void* object, guard::Family family, size_t size, size_t alignment) {
  if (checks::checks_families) [[unlikely]]
    return checks::check_figures(object, family, size, alignment);
  const std::optional<hardened::Asked> asked = hardened::asked_for(address_of(object));
  if (!asked || asked->size != size ||
      asked->alignment != std::max(alignment, heap::kMinimumAlignment)) [[unlikely]]
    examine(object, size, alignment);
}

}  // namespace cling
