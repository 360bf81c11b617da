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
};
using PlaceVisitor = Callback<void(size_t number, const Place&)>;

// These stop before a frame that might leave `out` no room for the rest of a record. `addresses`
// are return addresses, except any that is the faulting instruction.
void for_each_place(const Record& record, std::span<const uintptr_t> addresses, const Text& out,
                    PlaceVisitor visit);
void for_each_place(const Record& record, Site site, const Text& out, PlaceVisitor visit);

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
