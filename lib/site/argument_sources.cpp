#include "site/argument_sources.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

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

// Sets the offsets of those of `registers` that are among `written`.
template <size_t kCount>
void point(std::array<int32_t, kCount>& offsets, const std::array<RegisterSet, kCount>& registers,
           RegisterSet written, int32_t offset) {
  for (size_t index = 0; index < kCount; ++index)
    if ((written & registers[index]) != 0) offsets[index] = offset;
}

}  // namespace

ArgumentSources ArgumentSources::at_entry(Shared& shared) {
  ArgumentSources sources{};
  sources.shared_ = &shared;
  sources.stack_pointer_ = kWord - kPushedByCall;
  for (size_t index = 0; index + 1 < kArgumentPlaces; ++index)
    sources.registers_[std::countr_zero(kArgumentRegisters[index])] = 1U << index | kUnchanged;
  for (RegisterSet left = kArgumentRegisters.back(); left != 0; left &= left - 1)
    sources.registers_[std::countr_zero(left)] = kLaterArguments;
  return sources;
}

RegisterSet ArgumentSources::summary() const {
  // One bit for each general register that has an argument's mark, four at a time. A sum carries
  // any such mark into the next bit, and a product gathers those at the top.
  constexpr uint64_t kEach = 0x0001'0001'0001'0001;
  constexpr uint64_t kGather = 0x0020'0040'0080'0100;
  RegisterSet marked = 0;
#pragma GCC unroll 8
  for (unsigned first = 0; first < kFirstVector; first += 4) {
    uint64_t four = 0;
    std::memcpy(&four, &registers_[first], sizeof four);
    four = ((four & kEach * kAllArguments) + kEach * kAllArguments) & kEach * (kAllArguments + 1);
    marked |= static_cast<RegisterSet>(four * kGather >> 60) << first;
  }
  return RegisterSet{shared_->changes} << kFirstVector | marked;
}

Marks ArgumentSources::marks_in(RegisterSet registers) const {
  Marks marks = 0;
  for (; registers != 0; registers &= registers - 1)
    marks |= registers_[std::countr_zero(registers)];
  return marks;
}

bool ArgumentSources::has_local_result() const {
  return std::ranges::any_of(results_, [](int32_t offset) { return offset != 0; });
}

// A call takes the arguments up to the last that was set for it, or else the first two. One that
// gets a local variable for its result may take any.
Marks ArgumentSources::marks_of_call() const {
  RegisterSet taken = 0;
  const RegisterSet set = has_local_result() ? ~RegisterSet{0} : written_;
#pragma GCC unroll 8
  for (size_t index = kArgumentRegisters.size(); index-- > 0;)
    if (taken != 0 || (set & kArgumentRegisters[index]) != 0) taken |= kArgumentRegisters[index];
  return marks_in(taken != 0 ? taken : kArgumentRegisters[0] | kArgumentRegisters[1]) &
         kAllArguments & ~shared_->pointers;
}

std::optional<int32_t> ArgumentSources::offset_of(const Place& place) const {
  if (place.base == kStackPointer) return plus(stack_pointer_, place.offset);
  for (size_t index = 0; index < kFramePointers.size(); ++index)
    if (place.base == kFramePointers[index] && frame_pointers_[index] != 0)
      return plus(frame_pointers_[index], place.offset);
  return std::nullopt;
}

Marks ArgumentSources::read_words(int32_t offset, unsigned count) const {
  Marks marks = offset > 0 ? kLaterArguments : 0;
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
  point(frame_pointers_, kFramePointers, place.registers, 0);
  point(results_, kResultAddresses, place.registers, 0);
  for (RegisterSet left = place.registers & ~kStackPointer; left != 0; left &= left - 1)
    registers_[std::countr_zero(left)] = marks;
}

void ArgumentSources::take_address(const Effect& effect) {
  const Place& source = effect.source;
  if (const std::optional<int32_t> offset = offset_of(source)) {
    write(effect.target, (read_words(*offset, kWordsOfLocal) & kSources) | kLocal);
    point(frame_pointers_, kFramePointers, effect.target.registers, *offset);
    point(results_, kResultAddresses, effect.target.registers, *offset);
    if (effect.target.registers == kStackPointer) stack_pointer_ = *offset;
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
      if (effect.source.registers == kStackPointer)
        return take_address({.target = effect.target, .source = {0, kStackPointer}});
      return write(effect.target, read(effect.source));
    case Kind::kAddress:
    case Kind::kDifference:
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

[[gnu::flatten]] void ArgumentSources::apply_call(RegisterSet kept, bool is_foreign) {
  const Marks marks = is_foreign ? 0 : marks_of_call();
  for (int32_t& result : results_)
    if (result != 0) write_words(std::exchange(result, 0), kWordsOfLocal, marks);
  write({~kept}, 0);
  write({kResults & ~kept}, marks);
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
