#include "site/x86_64/pointer_holders.h"

#include <algorithm>

namespace cling::site {

Place PointerHolders::settled(Place slot) const {
  if (slot.base == kRsp) slot.offset = static_cast<int32_t>(slot.offset + stack_offset_);
  return slot;
}

bool PointerHolders::holds(Place place) const {
  if (place.base == 0) return in(place.registers);
  return std::count(slots_.begin(), slots_.begin() + slot_count_, settled(place)) != 0;
}

void PointerHolders::assign(Place place, bool is_pointer) {
  if (place.base == 0) {
    registers_ = is_pointer ? registers_ | place.registers : registers_ & ~place.registers;
    return;
  }
  if (slot_count_ == 0 && !is_pointer) return;
  const Place slot = settled(place);
  slot_count_ = static_cast<uint8_t>(
      std::remove(slots_.begin(), slots_.begin() + slot_count_, slot) - slots_.begin());
  if (is_pointer && slot_count_ < slots_.size()) slots_[slot_count_++] = slot;
}

void PointerHolders::apply(const Effect& effect) {
  constexpr Place kTop{0, kRsp, 0};
  constexpr uint32_t kWord = 8;
  const bool source_is_pointer = holds(effect.source);
  switch (effect.kind) {
    case Effect::Kind::kCopy:
      assign(effect.target, source_is_pointer);
      break;
    case Effect::Kind::kCombine:
      if (source_is_pointer) assign(effect.target, true);
      break;
    case Effect::Kind::kSubtract:
      // The difference of two pointers is a length.
      if (source_is_pointer) assign(effect.target, false);
      break;
    case Effect::Kind::kPush:
      stack_offset_ -= kWord;
      assign(kTop, source_is_pointer);
      break;
    case Effect::Kind::kPop:
      assign(effect.target, holds(kTop));
      assign(kTop, false);
      stack_offset_ += kWord;
      break;
    case Effect::Kind::kMoveStack:
      stack_offset_ += static_cast<uint32_t>(effect.amount);
      break;
    default:
      break;
  }
}

void PointerHolders::apply_call(bool returns_first_argument) {
  const RegisterSet result = returns_first_argument && in(kRdi) ? kRax : 0;
  registers_ = (registers_ & kCalleeSaved) | result;
}

}  // namespace cling::site
