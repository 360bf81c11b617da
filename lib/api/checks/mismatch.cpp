#include "api/checks/mismatch.h"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

#include "api/checks/other_operators.h"
#include "api/runtime.h"
#include "guard/tracker.h"
#include "os/sealed.h"
#include "site/loaded.h"
#include "support/options.h"
#include "support/relaxed.h"

namespace cling::checks {
namespace {

using guard::Tracked;

// Stacks of allocation that have been reported, each with the family that freed. A run that goes on
// may repeat an error millions of times, and each search of the modules takes milliseconds.
constinit std::array<Relaxed<uint64_t>, 32> convicted;

std::optional<Tracked> find_live(const void* pointer) {
  const std::optional<Tracked> object = guard::tracker->find_tracked(address_of(pointer));
  if (!object || object->address != address_of(pointer) || object->life != guard::Life::kLive)
    return std::nullopt;
  return object;
}

size_t alignment_of(const Tracked& object) {
  return std::max(size_t{1} << object.origin.alignment_shift, heap::kMinimumAlignment);
}

// An array of a class with a destructor starts with its count, in a word or in the alignment of an
// element. The compiler adds that after new[], and takes it off again before delete[].
bool is_off_by_cookie(const Tracked& object, uintptr_t given, Family freed_as) {
  const bool is_array = object.origin.family == Family::kNewArray;
  if (is_array == (freed_as == Family::kNewArray)) return false;
  const size_t cookie = is_array ? given - object.address : object.address - given;
  if (cookie != sizeof(size_t) && cookie != alignment_of(object)) return false;
  if (!is_array) return true;
  if (cookie >= object.size) return false;
  const size_t count = pointer_to<const size_t>(given)[-1];
  return count != 0 && (object.size - cookie) % count == 0;
}

// Whether operators that are not ours may account for the difference.
bool is_excused(const Tracked& object, Family freed_as) {
  // A malloc in front of ours may ask for more than it was asked for.
  if (!is_known_to_be_process_malloc() || is_malloc_wrapped()) return true;
  const bool is_from_malloc = object.origin.family == Family::kMalloc;
  if (is_from_malloc && freed_as == Family::kMalloc) return false;
  const uint64_t verdict = uint64_t{object.allocation} << 2 | static_cast<uint8_t>(freed_as);
  Relaxed<uint64_t>& memo = convicted[object.allocation % convicted.size()];
  if (memo == verdict) return false;

  const OtherOperators enough = is_from_malloc || freed_as == Family::kMalloc
                                    ? OtherOperators::kPrivate
                                    : OtherOperators::kLinked;
  if (find_other_operators(enough) >= enough) return true;
  // The caller may have been an operator in a library that has gone.
  const std::span<const uintptr_t> stack = object.history().allocation;
  if (!stack.empty() && !site::find_loaded(stack.front())) return true;
  memo = verdict;
  return false;
}

std::string_view allocator_of(Family family) {
  return family == Family::kMalloc ? "malloc" : family == Family::kNew ? "new" : "new[]";
}

std::string_view releaser_of(Family family, Operation operation = Operation::kFree) {
  if (family != Family::kMalloc) return family == Family::kNew ? "delete" : "delete[]";
  return operation == Operation::kRealloc ? "realloc" : "free";
}

void report_figure(const Tracked& object, report::Sentence difference) {
  const Family family = object.origin.family;
  if (!is_excused(object, family))
    report::mismatched_free(releaser_of(family), object.object(), difference, object.history());
}

void check_alignment(const Tracked& object, size_t given) {
  const size_t stated = std::max(given, heap::kMinimumAlignment);
  if (given == kAnyAlignment || stated == alignment_of(object)) return;
  report_figure(object, [&](Text& out) {
    out << "is aligned to " << alignment_of(object) << ", with the alignment " << stated;
  });
}

}  // namespace

CLING_SEALED constinit bool checks_families = false;

void note_origin(const void* pointer, Family family, size_t alignment) {
  const std::optional<Tracked> object = find_live(pointer);
  if (!object) return;
  guard::Origin origin{family, 0};
  if (alignment > heap::kMinimumAlignment)
    origin.alignment_shift = std::countr_zero(alignment) & 63;
  guard::tracker->set_origin(*object, origin);
}

void* check_family(void* pointer, Operation operation, Family family, size_t alignment) {
  const uintptr_t given = address_of(pointer);
  const std::optional<Tracked> object = guard::tracker->find_tracked(given);
  if (!object || object->life != guard::Life::kLive || object->origin.family == Family::kAny)
    return pointer;
  if (object->origin.family == family) {
    if (given == object->address && options.check_sizes) check_alignment(*object, alignment);
    return pointer;
  }
  const bool is_meant = given == object->address ||
                        (operation == Operation::kFree && is_off_by_cookie(*object, given, family));
  if (!is_meant || is_excused(*object, family)) return pointer;
  const auto origin = [&](Text& out) {
    out << "came from " << allocator_of(object->origin.family);
  };
  report::mismatched_free(releaser_of(family, operation), object->object(), origin,
                          object->history());
  return pointer_to(object->address);
}

void check_figures(const void* pointer, Family family, size_t size, size_t alignment) {
  const std::optional<Tracked> object = find_live(pointer);
  if (!object || object->origin.family != family) return;
  // That layer's realloc keeps neither figure.
  if (family == Family::kMalloc && options.zero_on_free.value_or(false)) return;
  if (object->size == size) return check_alignment(*object, alignment);
  report_figure(*object, [&](Text& out) { out << "is stated to have " << size << " bytes"; });
}

}  // namespace cling::checks
