// The settings of CLING_OPTIONS. The one table that defines them is in options.cpp.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "support/callback.h"
#include "support/text.h"

namespace cling {

enum class ModeName : uint8_t {
  kPool,
  kHardened,
  kQuarantine,
  kDetect,
  kRefcount,
  kHardenedQuarantine
};
constexpr bool is_hardened(ModeName mode) {
  return mode == ModeName::kHardened || mode == ModeName::kHardenedQuarantine;
}
constexpr bool has_quarantine(ModeName mode) {
  return mode == ModeName::kQuarantine || mode == ModeName::kHardenedQuarantine;
}

enum class Sites : uint8_t { kUnwind, kCaller, kNone };

enum class LogFormat : uint8_t { kText, kJson };

enum class Bounds : uint8_t { kAfter, kBefore, kNone };

enum class TrackWrites : uint8_t { kAuto, kAlways, kNever };

struct Options {
  // Unset where the default depends on the program or on the mode.
  std::optional<ModeName> mode;
  std::optional<bool> zero_on_free;

  Sites sites = Sites::kUnwind;
  uint32_t sample = 0;
  uint32_t guard_percent = 10;
  bool guard_empty = true;
  bool check_sizes = true;
  bool recover_addresses = false;
  bool report_dangling = false;
  bool huge_pages = true;
  bool defer_learning = true;
  bool stats = false;
  bool help = false;
  bool halt_on_error = true;
  bool leaks = false;
  bool symbolize = false;
  Bounds bounds = Bounds::kAfter;
  TrackWrites track_writes = TrackWrites::kAuto;
  uint32_t scan_pause = 8;
  uint32_t exit_code = 23;
  LogFormat log_format = LogFormat::kText;
  // Empty for none.
  const char* log = "";
  const char* profile = "";
  const char* suppressions = "";
  const char* symbolizer = "";
};

// Written at start-up, and sealed after it.
extern constinit Options options;

// A literal, so it ends with a NUL.
std::string_view name_of(ModeName mode);

// Applies the pairs in `text`. At the first bad one, writes a line that names it and `source` to
// `errors`, and returns false.
[[nodiscard]] bool parse_options(std::string_view text, std::string_view source, Options& result,
                                 Text& errors);

// Gives each option's name, and its value as a user would type it.
void for_each_option(const Options& from, Callback<void(std::string_view, std::string_view)> visit);

void print_option_help(Text& out);

}  // namespace cling
