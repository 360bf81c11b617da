#include "site/x86_64/argument_sources.h"

#include <emmintrin.h>

#include <bit>

namespace cling::site {
namespace {

using Kind = Effect::Kind;
using Marks = ArgumentSources::Marks;

constexpr Marks kSources = kAllArguments | kBehindArgument;
// The value is one argument, as it came.
constexpr Marks kUnchanged = 1U << 8;
// The value points to a local variable, and the other marks are that variable's.
constexpr Marks kLocal = 1U << 9;

constexpr int32_t kWord = sizeof(uintptr_t);
// How much of a local variable a pointer to it stands for.
constexpr unsigned kWordsOfLocal = 3;

Marks computed(Marks marks) { return marks & ~kUnchanged; }
Marks behind(Marks marks) { return (marks & kSources) != 0 ? kBehindArgument : 0; }
// A function that multiplies a field by a constant knows the type of the elements.
Marks scaled(Marks marks) { return marks & kAllArguments; }

// Wraps on code that makes no sense.
int32_t plus(int32_t first, int32_t second) {
  return static_cast<int32_t>(int64_t{first} + second);
}

}  // namespace

ArgumentSources ArgumentSources::at_entry(Shared& shared) {
  ArgumentSources sources{};
  sources.shared_ = &shared;
  for (size_t index = 0; index < kArgumentRegisters.size(); ++index)
    sources.registers_[std::countr_zero(kArgumentRegisters[index])] = 1U << index | kUnchanged;
  return sources;
}

uint32_t ArgumentSources::summary() const {
  // One bit for each general register that has an argument's mark.
  const __m128i wanted = _mm_set1_epi16(kAllArguments);
  const auto* marks = reinterpret_cast<const __m128i*>(registers_.data());
  const __m128i bytes = _mm_packs_epi16(_mm_and_si128(_mm_loadu_si128(marks), wanted),
                                        _mm_and_si128(_mm_loadu_si128(marks + 1), wanted));
  const int marked = _mm_movemask_epi8(_mm_cmpgt_epi8(bytes, _mm_setzero_si128()));
  return shared_->changes << kFirstVector | static_cast<uint32_t>(marked);
}

Marks ArgumentSources::marks_in(RegisterSet registers) const {
  Marks marks = 0;
  for (; registers != 0; registers &= registers - 1)
    marks |= registers_[std::countr_zero(registers)];
  return marks;
}

// A call takes the arguments up to the last that was set for it, or else the first two. One that
// gets a local variable for its result may take any.
Marks ArgumentSources::marks_of_call() const {
  RegisterSet taken = 0;
  for (size_t index = kArgumentRegisters.size(); index-- > 0;)
    if (taken != 0 || result_ != 0 || (written_ & kArgumentRegisters[index]) != 0)
      taken |= kArgumentRegisters[index];
  return marks_in(taken != 0 ? taken : kRdi | kRsi) & kAllArguments & ~shared_->pointers;
}

std::optional<int32_t> ArgumentSources::offset_of(const Place& place) const {
  if (place.base == kRsp) return plus(stack_pointer_, place.offset);
  if (place.base == kRbp && frame_pointer_ != 0) return plus(frame_pointer_, place.offset);
  return std::nullopt;
}

Marks ArgumentSources::read_words(int32_t offset, unsigned count) const {
  Marks marks = offset > 0 ? kStackArguments : 0;
  for (unsigned word = static_cast<uint32_t>(offset) / kWord; count > 0; --count, ++word)
    marks |= shared_->words[word % shared_->words.size()];
  return marks;
}

void ArgumentSources::write_words(int32_t offset, unsigned count, Marks marks) {
  for (unsigned word = static_cast<uint32_t>(offset) / kWord; count > 0; --count, ++word) {
    Marks& held = shared_->words[word % shared_->words.size()];
    if ((marks & ~held & kAllArguments) != 0) ++shared_->changes;
    held |= marks;
  }
}

void ArgumentSources::note_access(const Place& place) {
  const Marks base = marks_in(place.base);
  const auto argument = static_cast<ArgumentSet>(base);
  if (place.index == 0 && (base & ~kSources) == kUnchanged && std::has_single_bit(argument))
    shared_->pointers |= argument;
}

Marks ArgumentSources::read(const Place& place, unsigned words) {
  const Marks marks = marks_in(place.registers);
  if ((place.base | place.index) == 0) return marks;
  if (const std::optional<int32_t> offset = offset_of(place))
    return marks | read_words(*offset, words);
  note_access(place);
  const Marks address = marks_in(place.base | place.index);
  return marks | ((address & kLocal) != 0 ? address & kSources : behind(address));
}

void ArgumentSources::write(const Place& place, Marks marks, unsigned words) {
  if (const std::optional<int32_t> offset = offset_of(place)) {
    write_words(*offset, words, marks);
  } else if (place.base != 0) {
    note_access(place);
  }
  written_ |= place.registers;
  if ((place.registers & kRbp) != 0) frame_pointer_ = 0;
  if ((place.registers & kRdi) != 0) result_ = 0;
  for (RegisterSet left = place.registers & ~kRsp; left != 0; left &= left - 1)
    registers_[std::countr_zero(left)] = marks;
}

void ArgumentSources::take_address(const Effect& effect) {
  const Place& source = effect.source;
  if (const std::optional<int32_t> offset = offset_of(source)) {
    write(effect.target, (read_words(*offset, kWordsOfLocal) & kSources) | kLocal);
    if (effect.target.registers == kRbp) frame_pointer_ = *offset;
    if (effect.target.registers == kRdi) result_ = *offset;
    if (effect.target.registers == kRsp) stack_pointer_ = *offset;
    return;
  }
  const Marks base = source.base == source.index ? 0 : marks_in(source.base);
  const Marks index = marks_in(source.index);
  write(effect.target, computed(base | (effect.amount > 1 ? scaled(index) : index)));
}

[[gnu::flatten]] void ArgumentSources::apply(const Effect& effect) {
  const unsigned words = effect.more_words + 1U;
  switch (effect.kind) {
    case Kind::kCopy:
      if (effect.source.registers == kRsp)
        return take_address({.target = effect.target, .source = {0, kRsp}});
      return write(effect.target, read(effect.source));
    case Kind::kAddress:
      return take_address(effect);
    case Kind::kCombine:
    case Kind::kSubtract:
      return write(effect.target, computed(read(effect.source) | read(effect.target)));
    case Kind::kScale:
      return write(effect.target, scaled(read(effect.source)));
    case Kind::kPush: {
      const Marks marks = read(effect.source);
      stack_pointer_ = plus(stack_pointer_, -kWord);
      return write_words(stack_pointer_, 1, marks);
    }
    case Kind::kPop:
      stack_pointer_ = plus(stack_pointer_, kWord);
      return write(effect.target, 0);
    case Kind::kMoveStack:
      stack_pointer_ = plus(stack_pointer_, effect.amount);
      return;
    default:
      return write(effect.target, computed(read(effect.source, words)), words);
  }
}

void ArgumentSources::apply_call(bool is_foreign) {
  const Marks marks = is_foreign ? 0 : marks_of_call();
  if (result_ != 0) write_words(result_, kWordsOfLocal, marks);
  write({~kCalleeSaved}, 0);
  write({kRax | kRdx}, marks);
  written_ = 0;
}

void ArgumentSources::add_to(ArgumentFlow& flow) const {
  for (size_t index = 0; index < kArgumentRegisters.size(); ++index) {
    flow.sources[index] |= marks_in(kArgumentRegisters[index]) & kSources;
    if ((written_ & kArgumentRegisters[index]) != 0) flow.written |= 1U << index;
  }
  flow.sources.back() |= read_words(stack_pointer_, kWordsOfLocal) & kSources;
}

}  // namespace cling::site
