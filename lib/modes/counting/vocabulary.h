// What the two writers of profiles share: this folder and tools/cling-capture.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "site/site_table.h"
#include "support/health.h"

namespace cling::counting {

// An environment variable that turns a program's own allocator off. No other goes into a profile,
// since the environment holds secrets.
struct AllocatorSetting {
  std::string_view name;
  std::string_view value;
  // Whether the variable may hold more than the value.
  bool is_part = false;
};

inline constexpr std::array<AllocatorSetting, 5> kAllocatorSettings{{
    {"PYTHONMALLOC", "malloc"},
    {"PYTHONMALLOC", "malloc_debug"},
    {"USE_ZEND_ALLOC", "0"},
    {"G_SLICE", "always-malloc", true},
    {"GLIBCXX_FORCE_NEW", "", true},
}};

// Bit n stands for kAllocatorSettings[n].
void for_each_setting(uint64_t bits, auto visit) {
  for (size_t index = 0; index < kAllocatorSettings.size(); ++index)
    if ((bits >> index & 1) != 0)
      visit(kAllocatorSettings[index].name, kAllocatorSettings[index].value);
}

inline std::string_view json_of(Health::ScanFailure failure) {
  using enum Health::ScanFailure;
  switch (failure) {
    case kThreads:
      return R"("threads")";
    case kMappings:
      return R"("mappings")";
    case kUnreadable:
      return R"("unreadable")";
    case kTooSparse:
      return R"("too-sparse")";
    case kNone:
      break;
  }
  return "null";
}

// Each value is a number, or the text of another value of JSON.
void for_each_member(const Health& health, uint64_t instrumented_modules, bool is_process_malloc,
                     auto visit) {
  const auto word = [](Health::Answer answer) -> std::string_view {
    return answer == Health::Answer::kYes  ? "true"
           : answer == Health::Answer::kNo ? "false"
                                           : "null";
  };
  visit("scans", health.scans.get());
  visit("failed_scans", health.failed_scans.get());
  visit("consecutive_failed_scans", health.consecutive_failed_scans.get());
  visit("scan_failure", json_of(health.scan_failure));
  visit("guard_regions", word(health.has_guard_regions));
  visit("guard_regions_refused", health.guard_regions_refused.load());
  visit("guards_missed", health.guards_missed.load());
  visit("unchecked_objects", health.unchecked_objects.load());
  visit("instrumented_modules", std::max<uint64_t>(instrumented_modules, health.barrier_has_run));
  visit("is_process_malloc", word(Health::answer(is_process_malloc)));
  visit("sealed", word(health.is_sealed));
}

inline std::string_view name_of(site::SiteIdentity::Kind kind) {
  using enum site::SiteIdentity::Kind;
  switch (kind) {
    case kChain:
      return "chain";
    case kConstant:
      return "constant";
    case kUnresolved:
      return "unresolved";
    case kNamed:
      return "named";
    case kOverflow:
      return "overflow";
    case kEverything:
      return "everything";
  }
  return "";
}

}  // namespace cling::counting
