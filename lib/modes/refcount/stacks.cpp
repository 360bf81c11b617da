#include "modes/refcount/stacks.h"

#include <pthread.h>

#include <algorithm>
#include <bit>
#include <climits>

#include "modes/refcount/barrier_tables.h"
#include "modes/refcount/cards.h"
#include "os/emulator.h"
#include "os/libc.h"
#include "os/sealed.h"
#include "scan/threads.h"
#include "site/stack_bounds.h"

namespace cling::refcount::stacks {
namespace {

// The kernel maps nothing else within 128 MiB of the first thread's stack, and scans take the place
// of batches while it is deeper than this. An emulator may leave no more than the usual stack.
constexpr size_t kReach = 64 * kMiB;
constexpr size_t kEmulatedReach = 8 * kMiB;

// glibc allocates when a later key than these is first set.
constexpr pthread_key_t kKeysInDescriptor = 32;
CLING_SEALED constinit pthread_key_t exit_key = kKeysInDescriptor;
constinit thread_local uint8_t exit_rounds_left = 0;

// The bit goes first. A signal handler that came between the two in the other order could leave a
// closed card in the barriers' table.
void forget(Region& region, uintptr_t sheet, uint32_t which) {
  std::atomic<uint32_t>& open = region.sheet_at(sheet).open;
  which &= open;
  if (which != 0) open &= ~which;
  for (; which != 0; which &= which - 1)
    barrier_tables::remove(sheet + std::countr_zero(which) * kCardSize);
}

void forget(Extent bytes, bool spares_held) {
  const Extent cards = bytes.inner(kCardSize);
  for (uintptr_t at = cards.begin; at < cards.end;) {
    Region* region = shadow.find(at);
    if (region == nullptr || !region->is_quire_flagged(at)) {
      at = align_up(at + 1, kQuireSize);
      continue;
    }
    const uintptr_t end = std::min(align_up(at + 1, kSheetSize), cards.end);
    const uint32_t which = (Sheet::bit_of(end - 1) << 1) - Sheet::bit_of(at);
    forget(*region, align_down(at, kSheetSize),
           spares_held ? which & ~region->sheet_at(at).held : which);
    at = end;
  }
}

// Those of the program and of the libraries that were loaded before this one. On x86-64 glibc
// counts all of them as part of the stack.
Extent thread_local_variables() {
  const uintptr_t own = address_of(&exit_rounds_left);
  const uintptr_t identity = os::thread_identity();
  return Extent{std::min(own, identity), std::max(own, identity)}.outer(kCardSize);
}

// The destructors of other keys may run after this one and use both, so it asks for every round.
void at_thread_exit(void* value) {
  forget(os::stack_of_later_thread(), false);
  if (--exit_rounds_left != 0) {
    pthread_setspecific(exit_key, value);
    return;
  }
  cards::uncount(thread_local_variables());
  forget(thread_local_variables(), false);
}

}  // namespace

CLING_SEALED constinit Extent detail::first;

void start() {
  const uintptr_t top = align_up(os::main_stack_top(), kCardSize);
  detail::first = {top - (os::host().is_emulator ? kEmulatedReach : kReach), top};
  if (pthread_key_create(&exit_key, at_thread_exit) != 0) exit_key = kKeysInDescriptor;
}

void forget_later_ones() {
  scan::for_each_later_stack([](Extent stack) { forget(stack, true); });
}

void watch_for_exit() {
  if (exit_rounds_left != 0 || exit_key >= kKeysInDescriptor ||
      os::thread_identity() == site::first_thread_identity())
    return;
  exit_rounds_left = PTHREAD_DESTRUCTOR_ITERATIONS;
  pthread_setspecific(exit_key, &exit_rounds_left);
}

}  // namespace cling::refcount::stacks
