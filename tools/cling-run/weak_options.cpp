#include "weak_options.h"

#include <algorithm>
#include <array>
#include <cstddef>

#include "support/layout.h"

namespace cling::run {
namespace {

using std::string_view;

// Room for every option, with each of the paths at its longest.
constexpr size_t kLongestList = 64 << 10;

struct Weakness {
  string_view option;
  // Where it has an effect: a mode, "sample", or nothing for everywhere.
  std::array<string_view, 2> places;
  string_view effect;
};

// cling_report/weak_settings.py has the same list.
constexpr auto kWeaknesses = std::to_array<Weakness>({
    {"sites=none", {}, "all sites share one pool"},
    {"sites=caller", {}, "all callers of a wrapper share one pool"},
    {"zero_on_free=0", {"hardened"}, "freed objects keep their bytes, and writes go unnoticed"},
    {"guard_percent=0", {"hardened"}, "no guard pages lie between small objects"},
    {"check_sizes=0", {"hardened"}, "a sized delete or free may give the wrong size"},
    {"guard_empty=0", {"hardened"}, "an access to an object of no bytes goes unnoticed"},
    {"halt_on_error=0", {"detect", "sample"}, "the program goes on after an error"},
    {"recover_addresses=1", {"pool"}, "a hidden pointer can meet another site's object"},
});

std::vector<std::string> read_options(const File& memory, uint64_t layout) {
  const uint64_t list = memory.read<uint64_t>(layout + offsetof(Layout, options)).value_or(0);
  const std::string text = list == 0 ? "" : memory.read_text(list, kLongestList);
  std::vector<std::string> options;
  for (size_t start = 0; start < text.size() && text[start] != '\0';)
    start += options.emplace_back(&text[start]).size() + 1;
  return options;
}

}  // namespace

std::vector<std::string> weak_options(const File& memory, uint64_t layout, string_view mode) {
  // The version is written last.
  if (memory.read<uint64_t>(layout + offsetof(Layout, version)).value_or(0) == 0) return {};
  const std::vector<std::string> options = read_options(memory, layout);
  const auto has = [&](string_view option) { return std::ranges::count(options, option) != 0; };
  const auto is_in = [&](string_view place) {
    if (place == "sample") return !has("sample=0");
    return !place.empty() && mode.find(place) != string_view::npos;
  };

  std::vector<std::string> found;
  for (const auto& [option, places, effect] : kWeaknesses)
    if (has(option) && (places[0].empty() || std::ranges::any_of(places, is_in)))
      found.push_back(std::string(option).append(": ").append(effect));
  if (is_in("refcount") &&
      memory.read<uint64_t>(layout + offsetof(Layout, has_instrumented_code)) == 0U)
    found.emplace_back("mode=refcount: no module that it started with is instrumented");
  return found;
}

}  // namespace cling::run
