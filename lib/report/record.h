// All that one report or warning says, and its two forms.
#pragma once

#include <algorithm>
#include <ctime>
#include <optional>
#include <span>
#include <string_view>

#include "os/whoami.h"
#include "report/report.h"
#include "site/modules.h"

namespace cling::report {

// These two kinds have no part in a line of text.
inline constexpr std::string_view kWarning = "warning";
inline constexpr std::string_view kFailure = "failure";

inline constexpr std::string_view kLeak = "leak";
inline constexpr std::string_view kSummary = "summary";

struct Record {
  const Error& error;
  // The error's sentence.
  std::string_view message;
  bool is_fatal;
  timespec time;
  // The path of the executable.
  std::string_view program = {};
  std::span<const uintptr_t> stack = {};
  os::Identity identity = {};
};

// For a record. It may be stored in `buffer`.
std::string_view program_path(std::span<char> buffer);

// Prints as "1 object" or "2 objects".
struct Count {
  size_t number;
  std::string_view noun;
};
Text& operator<<(Text& out, Count count);

// Prints as 2001-02-03T04:05:06.789Z.
struct Time {
  timespec value;
};
Text& operator<<(Text& out, Time time);

// Prints as hexadecimal digits.
struct BuildId {
  std::span<const std::byte> bytes;
};
Text& operator<<(Text& out, BuildId id);

// A place in the code.
struct Place {
  uintptr_t address;
  // Empty if it is not among the dynamic symbols; cling-report finds the other names.
  std::string_view function = {};
  // Empty for generated code.
  std::string_view module = {};
  uintptr_t offset = 0;
  BuildId build_id = {};
  // False if another module may be at that address by now.
  bool is_loaded = true;
};
using PlaceVisitor = Callback<void(const Place&)>;

// `addresses` are return addresses, except any that is the faulting instruction.
void for_each_place(const Record& record, std::span<const uintptr_t> addresses, PlaceVisitor visit);
void for_each_place(const Record& record, Site site, PlaceVisitor visit);
// In all of its stacks.
void for_each_place(const Record& record, PlaceVisitor visit);

// What to print from the symbolizer, which may be empty. Nothing if the frame might leave `out` no
// room for the rest of a record.
std::optional<std::string_view> sources_that_fit(const Place& place, const Text& out);

// Numbers the places, and stops before one that does not fit.
template <class Places>
void for_each_frame(const Record& record, Places places, const Text& out,
                    Callback<void(size_t number, const Place&, std::string_view sources)> visit) {
  size_t number = 0;
  std::optional<std::string_view> sources = "";
  for_each_place(record, places, [&](const Place& place) {
    if (sources) sources = sources_that_fit(place, out);
    if (sources) visit(number++, place, *sources);
  });
}

// Cuts a name that has no limit of its own.
inline std::string_view shortened(std::string_view name) {
  return {name.data(), std::min<size_t>(name.size(), 1024)};
}

// The text comes in parts, so that what is known can go out before a step that may be the last.
void print_headline(Text& out, const Record& record);
void print_stacks(Text& out, const Record& record);
void print_origin(Text& out, const Record& record);

// One line.
void print_json(Text& out, const Record& record);

}  // namespace cling::report
