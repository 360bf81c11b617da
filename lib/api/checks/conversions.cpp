#include "api/checks/conversions.h"

#include <climits>
#include <string_view>

namespace cling::checks {
namespace {

// NOLINTBEGIN(clang-analyzer-valist.Uninitialized)
template <class Char>
class Reader {
 public:
  Reader(Call call, const Char* format, va_list arguments)
      : call_(call), next_(format), end_(format + call.measures(format)) {
    va_copy(arguments_, arguments);
  }
  ~Reader() { va_end(arguments_); }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  void read_all() {
    while (next_ != end_)
      if (*next_++ == '%' && !read_conversion()) return;
  }

 private:
  // Zero if the next character is none of these.
  char take(std::string_view choices) {
    for (const char choice : choices)
      if (next_ != end_ && *next_ == static_cast<Char>(choice)) return ++next_, choice;
    return 0;
  }

  // A width or a precision. A negative one counts as none.
  size_t read_number() {
    if (take("*") != 0) {
      const int given = va_arg(arguments_, int);
      return given < 0 ? kUnbounded : static_cast<size_t>(given);
    }
    size_t number = 0;
    while (const char digit = take("0123456789"))
      number = std::min<size_t>(number * 10 + (digit - '0'), INT_MAX);
    return number;
  }

  // False if the types of the remaining arguments are not known.
  bool read_conversion() {
    while (take("-+ #0'I") != 0) continue;
    read_number();
    const size_t precision = take(".") != 0 ? read_number() : kUnbounded;
    const char length = take("hlLqjzZt");
    const bool is_doubled = (length == 'h' || length == 'l') && take({&length, 1}) != 0;
    const size_t integer_size = length == 0     ? sizeof(int)
                                : length != 'h' ? sizeof(long)
                                : is_doubled    ? sizeof(char)
                                                : sizeof(short);
    if (take("diouxXbBcCp") != 0) {
      // Each takes one word, whatever its size.
      va_arg(arguments_, uintptr_t);
    } else if (take("aAeEfFgG") != 0) {
      // The C libraries disagree on these two.
      if (length == 'q' || is_doubled) return false;
      // NOLINTNEXTLINE(bugprone-branch-clone): the types differ.
      length == 'L' ? void(va_arg(arguments_, long double)) : void(va_arg(arguments_, double));
    } else if (const char letter = take("sS")) {
      letter == 'S' || length == 'l'
          ? read_wide_string(precision)
          : call_.reads_string(va_arg(arguments_, const char*), precision);
    } else if (take("n") != 0) {
      call_.writes(va_arg(arguments_, const char*), integer_size);
    } else {
      return take("%m") != 0;
    }
    return true;
  }

  // In narrow output the precision counts bytes, and a character may take several.
  void read_wide_string(size_t precision) {
    constexpr size_t kLongestCharacter = 6;
    const bool counts_bytes = sizeof(Char) == 1 && precision != kUnbounded;
    call_.reads_string(va_arg(arguments_, const wchar_t*),
                       counts_bytes ? precision / kLongestCharacter : precision);
  }

  Call call_;
  const Char* next_;
  const Char* end_;
  va_list arguments_;
};
// NOLINTEND(clang-analyzer-valist.Uninitialized)

}  // namespace

template <class Char>
void check_conversions(Call call, const Char* format, va_list arguments) {
  // glibc fails with EINVAL for that.
  if (format != nullptr) Reader<Char>(call, format, arguments).read_all();
}

template void check_conversions(Call, const char*, va_list);
template void check_conversions(Call, const wchar_t*, va_list);

}  // namespace cling::checks
