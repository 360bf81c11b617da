// Wiping and checking whole slots. For a narrow one a call, or a loop whose length varies, would
// cost more than the work.
#pragma once

#include <cstdint>
#include <cstring>

#include "os/extent.h"

namespace cling::slot_bytes {

inline constexpr size_t kLargestNarrow = 128;

using Unit [[gnu::vector_size(16), gnu::may_alias]] = uint64_t;

// Visits each 16 bytes of a narrow slot at least once.
template <class Visit>
[[gnu::always_inline]] inline void for_each_unit(uintptr_t slot, size_t size, Visit visit) {
  const uintptr_t last = slot + size - 16;
  const size_t second = size > 16 ? 16 : 0;
  visit(*pointer_to<Unit>(slot));
  visit(*pointer_to<Unit>(slot + second));
  visit(*pointer_to<Unit>(last - second));
  visit(*pointer_to<Unit>(last));
  if (size <= 64) return;
  visit(*pointer_to<Unit>(slot + 32));
  visit(*pointer_to<Unit>(slot + 48));
  visit(*pointer_to<Unit>(last - 48));
  visit(*pointer_to<Unit>(last - 32));
}

[[gnu::always_inline]] inline void wipe_narrow(uintptr_t slot, size_t size) {
  for_each_unit(slot, size, [](Unit& unit) { unit = Unit{}; });
}

[[gnu::always_inline]] inline bool is_narrow_zero(uintptr_t slot, size_t size) {
  Unit all{};
  for_each_unit(slot, size, [&all](const Unit& unit) { all |= unit; });
  return (all[0] | all[1]) == 0;
}

inline bool is_zero(uintptr_t slot, size_t size) {
  constexpr size_t kStep = 64;
  for (; size > 2 * kStep; slot += kStep, size -= kStep)
    if (!is_narrow_zero(slot, kStep)) return false;
  return is_narrow_zero(slot, size);
}

}  // namespace cling::slot_bytes
