#include "support/random_place.h"

#include <algorithm>
#include <atomic>

#include "os/pages.h"
#include "support/moved.h"
#include "support/random.h"

namespace cling {
namespace {

constexpr size_t kGiB = kKiB * kMiB;
constexpr int kMostAttempts = 7;

struct State {
  // Where the last reservation begins, or zero. The next goes below it, and shares its page tables.
  std::atomic<uintptr_t> lowest = 0;
  std::atomic<uint64_t> draws = 0;
};
CLING_MOVED constinit Moved<State> state;

// `mapped` is an address that the kernel has chosen. The stack grows above those, and the break far
// below. Go, the JVM and sanitizers claim fixed addresses, but none this near.
uintptr_t draw_below(uintptr_t mapped) {
  // Valgrind starts too low to leave room below.
  const uintptr_t top = std::max(mapped, 32 * kGiB);
  const size_t spread = std::min(top / 32, 256 * kGiB);
  const size_t distance = spread / 4 + secret_from_exec(++state->draws) % spread;
  return align_down(top - distance, os::page_size());
}

}  // namespace

// The address is only a hint, so nothing is replaced. If it is taken, the kernel's answer shows
// where there is room.
Extent reserve_at_random_place(size_t size) {
  const size_t length = align_up(size, os::page_size()) + 2 * os::page_size();
  uintptr_t end = state->lowest;
  if (const uintptr_t loader = end == 0 ? os::loader_address() : 0) end = draw_below(loader);
  for (int attempt = 1;; ++attempt) {
    const uintptr_t wanted = end > length ? end - length : 0;
    const Extent reservation = os::reserve(size, 1, wanted);
    if (reservation.empty()) return {};
    const uintptr_t begin = os::with_guards(reservation).begin;
    if (begin == wanted) state->lowest = begin;
    if (begin == wanted || attempt == kMostAttempts) return reservation;
    os::cancel_reservation(reservation);
    // That answer may be a hole above a vast reservation, so later attempts go ever lower.
    end = draw_below(begin - begin / 128 * ((size_t{1} << attempt) / 4));
  }
}

}  // namespace cling
