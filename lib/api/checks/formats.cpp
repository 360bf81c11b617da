#include "api/checks/formats.h"

#include <array>
#include <cerrno>
#include <cstdarg>
#include <utility>

#include "api/checks/conversions.h"
#include "os/sealed.h"

namespace cling::checks {
namespace {

// An argument before the format. Each is a word.
using Word = uintptr_t;

enum class Output : uint8_t { kElsewhere, kBuffer, kBoundedBuffer };
using enum Output;

struct Pair {
  const char* name;
  // Of the form that takes a va_list.
  const char* list_name;
  size_t leading_words;
  Output output = kElsewhere;
  bool is_wide = false;
};

// Only the compiler reads it. The first two also try calls out.
constexpr Pair kPairs[] = {
    {"snprintf", "vsnprintf", 2, kBoundedBuffer},
    {"swprintf", "vswprintf", 2, kBoundedBuffer, true},
    {"sprintf", "vsprintf", 1, kBuffer},
    {"printf", "vprintf", 0},
    {"fprintf", "vfprintf", 1},
    {"dprintf", "vdprintf", 1},
    {"asprintf", "vasprintf", 1},
    {"wprintf", "vwprintf", 0, kElsewhere, true},
    {"fwprintf", "vfwprintf", 1, kElsewhere, true},
    {"__snprintf_chk", "__vsnprintf_chk", 4, kBoundedBuffer},
    {"__swprintf_chk", "__vswprintf_chk", 4, kBoundedBuffer, true},
    {"__sprintf_chk", "__vsprintf_chk", 3, kBuffer},
    {"__printf_chk", "__vprintf_chk", 1},
    {"__fprintf_chk", "__vfprintf_chk", 2},
    {"__dprintf_chk", "__vdprintf_chk", 2},
    {"__asprintf_chk", "__vasprintf_chk", 2},
    {"__wprintf_chk", "__vwprintf_chk", 1, kElsewhere, true},
    {"__fwprintf_chk", "__vfwprintf_chk", 2, kElsewhere, true},
};
constexpr size_t kPairCount = std::size(kPairs);
static_assert(kFormatFunctions == 2 * kPairCount);

// Both functions of a pair go on to libc's that takes a list.
CLING_SEALED constinit std::array<void (*)(), kPairCount> originals{};

// Gives errno as the call leaves it, in `error`.
template <class Char>
int try_out(Char* buffer, size_t bound, const Char* format, va_list arguments, int& error) {
  using Print = int(Char*, size_t, const Char*, va_list);
  const int saved_errno = errno;
  va_list copy;
  va_copy(copy, arguments);
  const int length =
      reinterpret_cast<Print*>(originals[sizeof(Char) == 1 ? 0 : 1])(buffer, bound, format, copy);
  va_end(copy);
  error = std::exchange(errno, saved_errno);
  return length;
}

// A bound that is too large is no error while the output fits.
void check_output(Call call, char* buffer, size_t bound, const char* format, va_list arguments) {
  if (bound <= room_at(buffer)) return;
  int error = 0;
  const int length = try_out<char>(nullptr, 0, format, arguments, error);
  if (length >= 0) call.writes(buffer, std::min(static_cast<size_t>(length) + 1, bound));
}

// The wide functions cannot count without writing.
void check_output(Call call, wchar_t* buffer, size_t bound, const wchar_t* format,
                  va_list arguments) {
  const size_t room = room_at(buffer);
  if (bound <= room) return;
  int error = 0;
  if (room == 0 || (try_out(buffer, room, format, arguments, error) < 0 && error != EILSEQ))
    call.overruns(true, buffer, room);
}

template <class Char>
[[gnu::noinline]] void check(Call call, Word buffer, size_t bound, const Char* format,
                             va_list arguments) {
  check_conversions(call, format, arguments);
  if (bound != 0) check_output(call, pointer_to<Char>(buffer), bound, format, arguments);
}

template <size_t>
using WordAt = Word;

template <size_t kIndex, class = std::make_index_sequence<kPairs[kIndex].leading_words>>
struct Checked;

template <size_t kIndex, size_t... kPlace>
struct Checked<kIndex, std::index_sequence<kPlace...>> {
  static constexpr Pair kPair = kPairs[kIndex];
  using Char = std::conditional_t<kPair.is_wide, wchar_t, char>;

  static int print(Call call, WordAt<kPlace>... leading, const Char* format, va_list arguments) {
    constexpr Output kOutput = kPair.output;
    const std::array<Word, 4> words{leading...};
    const size_t bound = kOutput == kElsewhere ? 0 : kOutput == kBuffer ? kUnbounded : words[1];
    check(call, words[0], bound, format, arguments);
    return reinterpret_cast<decltype(&with_list)>(originals[kIndex])(leading..., format, arguments);
  }

  static int with_list(WordAt<kPlace>... leading, const Char* format, va_list arguments) {
    constexpr const char* kName = kPair.list_name;
    return print(Call(kName), leading..., format, arguments);
  }

  static int variadic(WordAt<kPlace>... leading, const Char* format, ...) {
    constexpr const char* kName = kPair.name;
    va_list arguments;
    va_start(arguments, format);
    const int result = print(Call(kName), leading..., format, arguments);
    va_end(arguments);
    return result;
  }

  static void list(std::span<Redirection, kFormatFunctions> table) {
    constexpr const char *kName = kPair.name, *kListName = kPair.list_name;
    table[2 * kIndex] = Redirection::untyped<with_list>(kListName, &originals[kIndex]);
    table[2 * kIndex + 1] = Redirection::untyped<variadic>(kName, nullptr);
  }
};

}  // namespace

void list_format_functions(std::span<Redirection, kFormatFunctions> table) {
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    (Checked<kIndex>::list(table), ...);
  }(std::make_index_sequence<kPairCount>());
}

}  // namespace cling::checks
