// A call of one of libc's functions, whose ranges detect checks before libc gets it. All of this
// may run in a signal handler, and leaves errno alone. A check returns under halt_on_error=0.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "api/arguments.h"

namespace cling::checks {

inline constexpr size_t kUnbounded = SIZE_MAX;

// Must come before the redirection.
void find_length_functions();
// libc's strnlen and wcsnlen, or its strlen and wcslen.
size_t length_of(const char* text, size_t bound = kUnbounded);
size_t length_of(const wchar_t* text, size_t bound = kUnbounded);

// The bytes from there to the end of a live object. Zero in a freed object or beside any, and
// kUnbounded in memory whose objects are not known.
size_t bytes_left(const void* start);

// The same in characters.
template <class Char>
size_t room_at(const Char* start) {
  const size_t bytes = bytes_left(start);
  return bytes == kUnbounded ? kUnbounded : bytes / sizeof(Char);
}

// Counts are of characters.
class Call {
 public:
  explicit Call(const char* function) : function_(function) {}

  template <class Char>
  void reads(const Char* start, size_t count) const {
    if (count > room_at(start)) report(false, start, size_of_array(count, sizeof(Char)), true);
  }

  template <class Char>
  void writes(const Char* start, size_t count) const {
    if (count > room_at(start)) report(true, start, size_of_array(count, sizeof(Char)), true);
  }

  // It goes on past the `room` characters that there are.
  template <class Char>
  void overruns(bool is_write, const Char* start, size_t room) const {
    report(is_write, start, (room + 1) * sizeof(Char), false);
  }

  // Up to a terminator, or `bound` characters. Gives the length, as far as it may be read.
  template <class Char>
  size_t measures(const Char* text, size_t bound = kUnbounded) const {
    return measure(text, bound, room_at(text));
  }

  // The same, for a caller that needs no length.
  template <class Char>
  void reads_string(const Char* text, size_t bound = kUnbounded) const {
    if (const size_t room = room_at(text); room < bound) measure(text, bound, room);
  }

  // Up to a terminator, or to the index at which `stops_at` holds. This costs no more than the
  // search itself, which may end long before the string does.
  template <class Char, class Predicate>
  void searches(const Char* text, Predicate stops_at) const {
    constexpr size_t kShort = 256;
    const size_t room = room_at(text);
    const size_t glance = std::min(room, kShort);
    if (room == kUnbounded || length_of(text, glance) < glance) return;
    for (size_t index = 0; index < room; ++index)
      if (text[index] == 0 || stops_at(index)) return;
    overruns(false, text, room);
  }

 private:
  template <class Char>
  size_t measure(const Char* text, size_t bound, size_t room) const {
    const size_t length = length_of(text, std::min(bound, room));
    if (length == room && room < bound) overruns(false, text, room);
    return length;
  }

  [[gnu::cold]] void report(bool is_write, const void* start, size_t size, bool is_known) const;

  const char* function_;
};

}  // namespace cling::checks
