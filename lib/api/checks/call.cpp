#include "api/checks/call.h"

#include <optional>
#include <string_view>

#include "guard/tracker.h"
#include "os/sealed.h"
#include "report/bad_range.h"
#include "support/dynamic_symbols.h"

namespace cling::checks {
namespace {

using guard::Life;
using guard::Tracked;

// To import these would cost every mode their look-up.
template <class Char>
struct LengthFunctions {
  void find(const char* unbounded_name, const char* bounded_name) {
    unbounded = pointer_to<size_t(const Char*)>(find_in_libc(unbounded_name));
    bounded = pointer_to<size_t(const Char*, size_t)>(find_in_libc(bounded_name));
  }
  size_t operator()(const Char* text, size_t bound) const {
    return bound == kUnbounded ? unbounded(text) : bounded(text, bound);
  }

  size_t (*unbounded)(const Char*) = nullptr;
  size_t (*bounded)(const Char*, size_t) = nullptr;
};

CLING_SEALED constinit LengthFunctions<char> narrow_length;
CLING_SEALED constinit LengthFunctions<wchar_t> wide_length;

// As the program's source has it: memcpy for __memcpy_chk.
std::string_view plain_name(std::string_view name) {
  if (name.starts_with("__")) name.remove_prefix(2);
  if (name.ends_with("_chk")) name.remove_suffix(4);
  return name;
}

}  // namespace

void find_length_functions() {
  narrow_length.find("strlen", "strnlen");
  wide_length.find("wcslen", "wcsnlen");
}

size_t length_of(const char* text, size_t bound) { return narrow_length(text, bound); }
size_t length_of(const wchar_t* text, size_t bound) { return wide_length(text, bound); }

size_t bytes_left(const void* start) {
  const uintptr_t address = address_of(start);
  const std::optional<Tracked> object = guard::tracker->find_tracked(address);
  if (!object) return kUnbounded;
  const Extent bytes = object->bytes();
  return object->life == Life::kLive && bytes.contains(address) ? bytes.end - address : 0;
}

void Call::report(bool is_write, const void* start, size_t size, bool is_known) const {
  const std::optional<Tracked> object = guard::tracker->find_tracked(address_of(start));
  if (!object) return;
  report::bad_range({plain_name(function_), is_write, address_of(start), size, is_known},
                    object->object(), object->life != Life::kLive, object->history());
  // The call goes ahead, and the canary that it damages would be a second report of one error.
  if (is_write) guard::tracker->excuse(*object);
}

}  // namespace cling::checks
