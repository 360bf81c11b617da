#include "support/options.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>

#include "os/sealed.h"
#include "support/meta_heap.h"

namespace cling {

CLING_SEALED constinit Options options;

namespace {

using std::string_view;

constexpr std::array<string_view, 6> kModeNames{"pool",   "hardened", "quarantine",
                                                "detect", "refcount", "hardened+quarantine"};
constexpr std::array<string_view, 3> kSitesNames{"unwind", "caller", "none"};
constexpr std::array<string_view, 2> kLogFormatNames{"text", "json"};
constexpr std::array<string_view, 3> kBoundsNames{"after", "before", "none"};
constexpr std::array<string_view, 3> kTrackWritesNames{"auto", "always", "never"};
// Each false word comes before its true one.
constexpr std::array<string_view, 8> kBooleanNames{"0",   "1",  "false", "true",
                                                   "off", "on", "no",    "yes"};
constexpr string_view kSeparators = ":, \t\r\n";
constexpr string_view kBlanks = " \t";

// Not strncasecmp, which depends on the locale.
bool is_word(string_view text, string_view lower_case_word) {
  return std::ranges::equal(text, lower_case_word, [](char given, char wanted) {
    return (given >= 'A' && given <= 'Z' ? given - 'A' + 'a' : given) == wanted;
  });
}

template <size_t kCount>
std::optional<size_t> find_word(string_view text, const std::array<string_view, kCount>& words) {
  for (size_t index = 0; index < kCount; ++index)
    if (is_word(text, words[index])) return index;
  return std::nullopt;
}

template <auto kField>
bool set_boolean(Options& result, string_view value) {
  const std::optional<size_t> index = find_word(value, kBooleanNames);
  if (index) result.*kField = *index % 2 == 1;
  return index.has_value();
}

template <auto kField, class Enumeration, const auto& kWords>
bool set_word(Options& result, string_view value) {
  const std::optional<size_t> index = find_word(value, kWords);
  if (index) result.*kField = static_cast<Enumeration>(*index);
  return index.has_value();
}

template <auto kField, uint32_t kLargest>
bool set_number(Options& result, string_view value) {
  const auto [end, error] = std::from_chars(value.begin(), value.end(), result.*kField);
  return error == std::errc() && end == value.end() && result.*kField <= kLargest;
}

bool set_mode(Options& result, string_view value) {
  if (is_word(value, "quarantine+hardened")) value = name_of(ModeName::kHardenedQuarantine);
  return set_word<&Options::mode, ModeName, kModeNames>(result, value);
}

template <auto kField>
bool set_path(Options& result, string_view value) {
  // A program may overwrite its environment.
  const char* copy = value.size() < PATH_MAX ? meta_heap::copy_string(value) : nullptr;
  if (copy != nullptr) result.*kField = copy;
  return copy != nullptr;
}

// Room for a number as text.
using Digits = std::array<char, 10>;

string_view text_of(bool value, Digits& /*room*/) { return kBooleanNames[value ? 1 : 0]; }
string_view text_of(ModeName value, Digits& /*room*/) { return name_of(value); }
string_view text_of(const char* value, Digits& /*room*/) { return value; }
string_view text_of(uint32_t value, Digits& room) {
  return {room.data(), std::to_chars(room.begin(), room.end(), value).ptr};
}
template <class T>
string_view text_of(std::optional<T> value, Digits& room) {
  return text_of(value.value_or(T()), room);
}

template <auto kField>
string_view show(const Options& from, Digits& room) {
  return text_of(from.*kField, room);
}

template <auto kField, const auto& kWords>
string_view show_word(const Options& from, Digits& /*room*/) {
  return kWords[static_cast<size_t>(from.*kField)];
}

// From an option's text to its field, and back.
struct Field {
  bool (*set)(Options&, string_view value);
  string_view (*show)(const Options&, Digits&);
};

template <auto kField>
constexpr Field kBooleanField{set_boolean<kField>, show<kField>};
template <auto kField, class Enumeration, const auto& kWords>
constexpr Field kWordField{set_word<kField, Enumeration, kWords>, show_word<kField, kWords>};
template <auto kField, uint32_t kLargest>
constexpr Field kNumberField{set_number<kField, kLargest>, show<kField>};
template <auto kField>
constexpr Field kPathField{set_path<kField>, show<kField>};

struct Option {
  string_view name;
  string_view default_value;
  string_view values;
  string_view meaning;
  Field field;
};

constexpr string_view kBoolean = "1/0, true/false, on/off or yes/no";

// With `auto`, because GCC 12 makes a `constexpr std::array` of deduced type writable.
constexpr auto kTable = std::array{
    Option{"mode",
           "pool",
           "pool, hardened, quarantine, hardened+quarantine, detect or refcount",
           "How much protection to give.",
           {set_mode, show<&Options::mode>}},
    Option{"sites", "unwind", "unwind, caller or none",
           "What tells sites apart: the callers behind wrappers, the return address, or nothing.",
           kWordField<&Options::sites, Sites, kSitesNames>},
    Option{"zero_on_free", "by mode", kBoolean, "Wipe an object when it is freed.",
           kBooleanField<&Options::zero_on_free>},
    Option{"sample", "0", "a number from 0 to 1000000000",
           "Give one allocation in this many, at random, the checks of detect. 0 is off.",
           kNumberField<&Options::sample, 1'000'000'000>},
    Option{"guard_percent", "10", "a number from 0 to 50",
           "In hardened, the least share of blocks that are guards. 0 leaves none between them.",
           kNumberField<&Options::guard_percent, 50>},
    Option{"guard_empty", "1", kBoolean, "In hardened, make an object of no bytes inaccessible.",
           kBooleanField<&Options::guard_empty>},
    Option{
        "check_sizes", "1", kBoolean,
        "In hardened and detect, report a sized delete or free with the wrong size or alignment.",
        kBooleanField<&Options::check_sizes>},
    Option{"recover_addresses", "0", kBoolean,
           "When address space runs out, scan and let free blocks change site.",
           kBooleanField<&Options::recover_addresses>},
    Option{"scan_pause", "8", "a number from 0 to 1000000",
           "A scan that would stop the program for more milliseconds runs beside it instead.",
           kNumberField<&Options::scan_pause, 1'000'000>},
    Option{"track_writes", "auto", "auto, always or never",
           "Let a scan beside the program use userfaultfd. auto does, but not under seccomp.",
           kWordField<&Options::track_writes, TrackWrites, kTrackWritesNames>},
    Option{"report_dangling", "0", kBoolean,
           "In refcount, list at exit the freed objects that are still referenced.",
           kBooleanField<&Options::report_dangling>},
    Option{"huge_pages", "1", kBoolean,
           "Ask for transparent huge pages for memory that has proved dense; 0 keeps calls short.",
           kBooleanField<&Options::huge_pages>},
    Option{"defer_learning", "1", kBoolean,
           "In pool, serve a call's first objects from addresses that are never reused.",
           kBooleanField<&Options::defer_learning>},
    Option{"stats", "0", kBoolean, "Print a summary on stderr at exit.",
           kBooleanField<&Options::stats>},
    Option{"profile", "none", "a path of at most 4095 bytes",
           "Write the pool table as JSON to this path at exit. %p is the process ID.",
           kPathField<&Options::profile>},
    Option{"log", "none", "a path of at most 4095 bytes",
           "Append reports and warnings to this file, not to stderr. %p is the process ID.",
           kPathField<&Options::log>},
    Option{"log_format", "text", "text or json", "With json, each is one object on one line.",
           kWordField<&Options::log_format, LogFormat, kLogFormatNames>},
    Option{"halt_on_error", "1", kBoolean,
           "With 0, sample and detect report each error once, and go on where that is safe.",
           kBooleanField<&Options::halt_on_error>},
    Option{"bounds", "after", "after, before or none",
           "In detect, the end of an object that meets a guard page.",
           kWordField<&Options::bounds, Bounds, kBoundsNames>},
    Option{"leaks", "0", kBoolean, "List the unreachable objects at exit.",
           kBooleanField<&Options::leaks>},
    Option{"suppressions", "none", "a path of at most 4095 bytes",
           "A file of KIND:pattern lines, for leaks and errors that are not to be reported.",
           kPathField<&Options::suppressions>},
    Option{"symbolize", "0", kBoolean,
           "Run a symbolizer for files and lines. cling-run sets it for detect and leaks.",
           kBooleanField<&Options::symbolize>},
    Option{"symbolizer", "from PATH", "a path of at most 4095 bytes",
           "The llvm-symbolizer or addr2line for symbolize and suppressions.",
           kPathField<&Options::symbolizer>},
    Option{"exit_code", "23", "a number from 0 to 255",
           "The status at a normal exit after leaks, or errors in detect. 0 keeps the program's.",
           kNumberField<&Options::exit_code, 255>},
    Option{"help", "0", kBoolean, "List the options on stderr, then run the program.",
           kBooleanField<&Options::help>},
};

// Removes the first `length` characters, or all if there are fewer, and returns them.
string_view take(string_view& text, size_t length) {
  const string_view taken(text.data(), std::min(length, text.size()));
  text.remove_prefix(taken.size());
  return taken;
}

bool take_character(string_view& text, char character) {
  return text.starts_with(character) && !take(text, 1).empty();
}

string_view take_name(string_view& text) {
  const string_view name = take(text, std::min(text.find('='), text.find_first_of(kSeparators)));
  take(text, text.find_first_not_of(kBlanks));
  return name;
}

// Nothing if a quote is left open.
std::optional<string_view> take_value(string_view& text) {
  for (const char quote : {'"', '\''}) {
    if (!take_character(text, quote)) continue;
    const string_view value = take(text, text.find(quote));
    return take_character(text, quote) ? std::optional(value) : std::nullopt;
  }
  return take(text, text.find_first_of(kSeparators));
}

// Keeps an error to one short line, whatever was typed.
struct Quoted {
  string_view text;
};

Text& operator<<(Text& out, Quoted quoted) {
  out << '\'' << Printable{take(quoted.text, 80)};
  return out << (quoted.text.empty() ? "'" : "...'");
}

}  // namespace

string_view name_of(ModeName mode) { return kModeNames[static_cast<size_t>(mode)]; }

bool parse_options(string_view text, string_view source, Options& result, Text& errors) {
  const auto complain = [&]() -> Text& { return errors << "cling: " << source << ": "; };
  for (;;) {
    take(text, text.find_first_not_of(kSeparators));
    if (text.empty()) return true;

    const string_view name = take_name(text);
    const auto* option = std::ranges::find_if(
        kTable, [name](const Option& candidate) { return is_word(name, candidate.name); });
    if (option == kTable.end()) {
      complain() << "unknown option " << Quoted{name} << "; help=1 lists the options\n";
      return false;
    }
    if (!take_character(text, '=')) {
      complain() << option->name << " needs '=' and a value: " << option->values << '\n';
      return false;
    }
    // "mode = detect" is one pair, but in "profile= stats=1" the blank ends an empty value.
    string_view rest = text;
    take(rest, rest.find_first_not_of(kBlanks));
    if (rest.find('=') >= rest.find_first_of(kSeparators)) text = rest;

    const std::optional<string_view> value = take_value(text);
    if (!value) {
      complain() << "the value of " << option->name << " has no closing quote\n";
      return false;
    }
    if (!option->field.set(result, *value)) {
      complain() << "bad value " << Quoted{*value} << " for " << option->name << "; it takes "
                 << option->values << '\n';
      return false;
    }
  }
}

void for_each_option(const Options& from, Callback<void(string_view, string_view)> visit) {
  Digits room{};
  for (const Option& option : kTable) visit(option.name, option.field.show(from, room));
}

void print_option_help(Text& out) {
  out << "CLING_OPTIONS holds NAME=VALUE pairs, separated by ':', ',' or spaces.\n";
  for (const Option& option : kTable) {
    out << "\n  " << option.name << " (default: " << option.default_value << ")\n      "
        << option.meaning << "\n      Takes " << option.values << ".\n";
  }
}

}  // namespace cling
