#include "site/pointer_holders.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace cling::site {
namespace {

constexpr RegisterSet kFrameRegisters =
    std::accumulate(kFramePointers.begin(), kFramePointers.end(), kStackPointer, std::bit_or());

}  // namespace

PointerHolders::Word PointerHolders::word_at(const Place& place) const {
  return {place.base,
          static_cast<int32_t>(place.offset + (place.base == kStackPointer ? stack_offset_ : 0))};
}

bool PointerHolders::holds(const Place& place) const {
  if (place.base == 0 || place.index != 0) return in(place.registers);
  return std::count(words_.begin(), words_.begin() + word_count_, word_at(place)) != 0;
}

template <class Predicate>
void PointerHolders::forget_words(Predicate predicate) {
  word_count_ = static_cast<uint8_t>(
      std::remove_if(words_.begin(), words_.begin() + word_count_, predicate) - words_.begin());
}

void PointerHolders::assign(const Place& place, bool is_pointer) {
  registers_ = is_pointer ? registers_ | place.registers : registers_ & ~place.registers;
  if (word_count_ == 0 && !is_pointer) return;
  const Word word = place.index == 0 ? word_at(place) : Word{};
  forget_words([&](Word held) {
    return held == word || (held.base & place.registers & ~kStackPointer) != 0;
  });
  if (is_pointer && (word.base & kFrameRegisters) != 0 && word_count_ < words_.size())
    words_[word_count_++] = word;
}

[[gnu::flatten]] void PointerHolders::apply(const Effect& effect) {
  constexpr Place kTop{0, kStackPointer};
  constexpr uint32_t kWord = 8;
  const bool source_is_pointer = holds(effect.source);
  switch (effect.kind) {
    case Effect::Kind::kCompute:
    case Effect::Kind::kScale:
      assign(effect.target, false);
      break;
    case Effect::Kind::kAddress:
      assign(effect.target,
             in(effect.source.base | (effect.amount == 1 ? effect.source.index : 0)));
      break;
    case Effect::Kind::kDifference:
      assign(effect.target, in(effect.source.base) && !in(effect.source.index));
      break;
    case Effect::Kind::kCopy:
    case Effect::Kind::kMix:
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

void PointerHolders::apply_call(RegisterSet kept, bool returns_first_argument) {
  const RegisterSet result = returns_first_argument && in(kArgumentRegisters[0]) ? kResult : 0;
  registers_ = (registers_ & kept) | result;
  forget_words([kept](Word word) { return (word.base & (kept | kStackPointer)) == 0; });
}

}  // namespace cling::site
