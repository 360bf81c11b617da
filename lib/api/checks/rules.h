// What each kind of function reads and writes, by its leading arguments. A function that may stop
// early is held only to the characters that it needs.
#pragma once

#include <algorithm>
#include <cstring>

#include "api/checks/call.h"

namespace cling::checks::rules {

// Blocks.

template <class Char>
void copy(Call call, Char* target, const Char* source, size_t count) {
  call.reads(source, count);
  call.writes(target, count);
}

inline void copy_from_first(Call call, const char* source, char* target, size_t count) {
  copy(call, target, source, count);
}

template <class Char>
void fill(Call call, Char* target, int /*value*/, size_t count) {
  call.writes(target, count);
}

inline void zero(Call call, char* target, size_t count) { call.writes(target, count); }

// All of both, though they may differ sooner.
template <class Char>
void compare_blocks(Call call, const Char* one, const Char* other, size_t count) {
  call.reads(one, count);
  call.reads(other, count);
}

template <class Char>
void find_in_block(Call call, const Char* block, int value, size_t count) {
  const size_t room = room_at(block);
  if (count > room && std::find(block, block + room, static_cast<Char>(value)) == block + room)
    call.overruns(false, block, room);
}

inline void find_surely(Call call, const char* block, int value) {
  find_in_block(call, block, value, kUnbounded);
}

inline void find_last_in_block(Call call, const char* block, int /*value*/, size_t count) {
  call.reads(block, count);
}

inline void find_block(Call call, const char* block, size_t size, const char* part, size_t count) {
  call.reads(block, size);
  call.reads(part, count);
}

inline void copy_up_to(Call call, char* target, const char* source, int last, size_t count) {
  const size_t room = room_at(source);
  const void* found = std::memchr(source, last, std::min(count, room));
  if (found == nullptr && count > room) return call.overruns(false, source, room);
  call.writes(target, found != nullptr ? static_cast<const char*>(found) - source + 1 : count);
}

// Strings.

template <class Char>
void read(Call call, const Char* text) {
  call.reads_string(text);
}

template <class Char>
void read_at_most(Call call, const Char* text, size_t bound) {
  call.reads_string(text, bound);
}

template <class Char>
void read_both(Call call, const Char* one, const Char* other) {
  call.reads_string(one);
  call.reads_string(other);
}

template <class Char>
void copy_string(Call call, Char* target, const Char* source) {
  call.writes(target, call.measures(source) + 1);
}

template <class Char>
void copy_and_pad(Call call, Char* target, const Char* source, size_t count) {
  call.reads_string(source, count);
  call.writes(target, count);
}

template <class Char>
void copy_what_fits(Call call, Char* target, const Char* source, size_t size) {
  call.writes(target, std::min(call.measures(source) + 1, size));
}

template <class Char>
void append_at_most(Call call, Char* target, const Char* source, size_t bound) {
  const size_t added = call.measures(source, bound);
  const size_t length = call.measures(target);
  // From the start, since the end of the string may be nearer to another object.
  call.writes(target, length + added + 1);
}

template <class Char>
void append(Call call, Char* target, const Char* source) {
  append_at_most(call, target, source, kUnbounded);
}

template <class Char>
void append_what_fits(Call call, Char* target, const Char* source, size_t size) {
  const size_t added = call.measures(source);
  call.writes(target, std::min(call.measures(target, size) + added + 1, size));
}

// With `kIgnoresCase`, a locale may find more characters equal, and libc then reads further.
template <class Char, bool kIgnoresCase>
bool are_alike(Char one, Char other) {
  const auto fold = [](Char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter + 32 : letter;
  };
  return kIgnoresCase ? fold(one) == fold(other) : one == other;
}

template <class Char, bool kIgnoresCase = false>
void compare_at_most(Call call, const Char* one, const Char* other, size_t bound) {
  const size_t room_of_one = room_at(one);
  const size_t room = std::min(room_of_one, room_at(other));
  if (room >= bound) return;
  for (size_t index = 0; index < room; ++index)
    if (one[index] == 0 || !are_alike<Char, kIgnoresCase>(one[index], other[index])) return;
  call.overruns(false, room == room_of_one ? one : other, room);
}

template <class Char, bool kIgnoresCase = false>
void compare(Call call, const Char* one, const Char* other) {
  compare_at_most<Char, kIgnoresCase>(call, one, other, kUnbounded);
}

template <class Char>
void find(Call call, const Char* text, int value) {
  call.searches(text, [=](size_t index) { return text[index] == static_cast<Char>(value); });
}

template <class Char, bool kStopsInSet>
void span(Call call, const Char* text, const Char* set) {
  const Char* end = set + call.measures(set);
  call.searches(
      text, [=](size_t index) { return (std::find(set, end, text[index]) != end) == kStopsInSet; });
}

// Only the first call of a series names the string.
template <class Char>
void split(Call call, const Char* text, const Char* separators) {
  span<Char, true>(call, text, separators);
}

inline void split_next(Call call, const char* const* rest, const char* separators) {
  if (*rest != nullptr) split(call, *rest, separators);
}

template <class Char, bool kIgnoresCase = false>
void find_string(Call call, const Char* text, const Char* part) {
  const size_t length = call.measures(part);
  if (length == 0) return;
  call.searches(text, [=](size_t index) {
    return index + 1 >= length && std::equal(part, part + length, text + (index + 1 - length),
                                             are_alike<Char, kIgnoresCase>);
  });
}

template <class Char>
void transform(Call call, Char* /*target*/, const Char* source) {
  call.reads_string(source);
}

// Input and output. A buffer for input must have all the room that the call states, however little
// arrives: the kernel would cut a read short at a guard page, and say nothing.

inline void receive(Call call, int /*descriptor*/, char* buffer, size_t size) {
  call.writes(buffer, size);
}

inline void send(Call call, int /*descriptor*/, const char* buffer, size_t size) {
  call.reads(buffer, size);
}

inline void get_items(Call call, char* buffer, size_t size, size_t count) {
  call.writes(buffer, size_of_array(count, size));
}

inline void get_items_fortified(Call call, char* buffer, size_t /*room*/, size_t size,
                                size_t count) {
  get_items(call, buffer, size, count);
}

inline void put_items(Call call, const char* buffer, size_t size, size_t count) {
  call.reads(buffer, size_of_array(count, size));
}

template <class Char>
void get_line(Call call, Char* buffer, int count) {
  call.writes(buffer, static_cast<size_t>(std::max(count, 0)));
}

template <class Char>
void get_line_fortified(Call call, Char* buffer, size_t /*room*/, int count) {
  get_line(call, buffer, count);
}

}  // namespace cling::checks::rules
