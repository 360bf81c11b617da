// glibc's list of unused stacks is private and moves between versions, so a descriptor is known by
// its looks. It holds its first 32 thread-specific values, and right after them a pointer to them.
// The thread's ID comes a little before, and the stack's start and size some way after.

#include "leaks/ended_threads.h"

#include <pthread.h>

#include "os/pages.h"
#include "os/threads.h"
#include "scan/words.h"

namespace cling::leaks {
namespace {

constexpr size_t kSizeOfValues = 32 * (2 * sizeof(uintptr_t));
constexpr size_t kIdBeforeValues = 64;
// From the values to the end of what is read here.
constexpr size_t kReach = 1200;
// From the descriptor to the end of its stack's mapping. Thread-local variables may lie between.
constexpr size_t kMostAbove = kMiB;

// The address of the first such values, or zero.
uintptr_t find_values(Extent extent) {
  for (const uintptr_t& word : scan::words_of(extent))
    if (word == address_of(&word) - kSizeOfValues) return word;
  return 0;
}

int id_before(uintptr_t values) { return *pointer_to<const int>(values - kIdBeforeValues); }

}  // namespace

Extent ended_stack_below(Extent page) {
  if (os::is_single_threaded() || !os::is_readable(page.begin)) return {};
  const uintptr_t values = find_values(page);
  if (values == 0) return {};
  const uintptr_t own = pthread_self();
  const uintptr_t own_values = find_values(Extent::at(own, 2 * kKiB));
  if (own_values == 0 || id_before(own_values) != os::thread_id()) return {};

  const uintptr_t descriptor = values - (own_values - own);
  // The kernel clears the ID when the thread ends, and a join makes it negative.
  if (!os::is_readable(descriptor) || !os::is_readable(values + kReach) || id_before(values) > 0)
    return {};
  const scan::Words words = scan::words_of({values + kSizeOfValues, values + kReach});
  for (size_t index = 0; index + 1 < words.size(); ++index) {
    const Extent stack = Extent::at(words[index], words[index + 1]);
    if (!stack.contains(descriptor) || stack.end - descriptor > kMostAbove ||
        stack.size() > stack.begin)
      continue;
    // One with no guard may be the program's own memory, and have another use by now.
    return os::is_readable(stack.begin) ? Extent() : Extent{stack.begin, descriptor};
  }
  return {};
}

}  // namespace cling::leaks
