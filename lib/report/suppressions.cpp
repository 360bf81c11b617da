#include "report/suppressions.h"

#include <algorithm>
#include <atomic>

#include "os/input.h"
#include "os/sealed.h"
#include "report/refusal.h"
#include "report/symbolizer.h"
#include "site/sites.h"
#include "support/meta_heap.h"
#include "support/options.h"

namespace cling::report::suppressions {
namespace {

using std::string_view;

constexpr size_t kLargestFile = kMiB;
constexpr string_view kByteOrderMark = "\xef\xbb\xbf";

struct Rule {
  string_view kind;
  string_view pattern;
};
CLING_SEALED constinit std::span<const Rule> rules;

enum class Doubt : uint8_t { kNone, kArisen, kSaid };
constinit std::atomic<Doubt> doubt = Doubt::kNone;

[[noreturn]] void refuse_with(size_t line, Sentence reason) {
  Text out;
  out << "cling: cannot use the suppressions " << Printable{options.suppressions} << ": ";
  if (line != 0) out << "line " << line << ": ";
  reason(out);
  (out << '\n').flush();
  os::exit(1);
}

[[noreturn]] void refuse(size_t line, string_view reason) {
  refuse_with(line, [reason](Text& out) { out << reason; });
}

// Removes the text up to and including the first `separator`, and gives what came before that.
string_view take_until(string_view& text, char separator) {
  const string_view part(text.data(), std::min(text.find(separator), text.size()));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

string_view trimmed(string_view text) {
  constexpr string_view kBlanks = " \t\r";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return {text.data(), text.find_last_not_of(kBlanks) + 1};
}

string_view read_text() {
  // Only the pages that the file fills are ever used.
  char* memory = meta_heap::create_zeroed_array<char>(kLargestFile + 1);
  if (memory == nullptr) refuse(0, "there is no memory");
  const long length = os::read_file(options.suppressions, {memory, kLargestFile + 1});
  if (length < 0)
    refuse_with(0, [length](Text& out) { out << Refusal{static_cast<int>(-length), "file"}; });
  string_view text(memory, static_cast<size_t>(length));
  if (text.size() > kLargestFile) refuse(0, "the file is larger than 1 MiB");
  if (text.find('\0') != string_view::npos) refuse(0, "the file is not text in UTF-8");
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  return text;
}

Rule parse(string_view line, size_t number) {
  if (line.find(':') == string_view::npos) refuse(number, "it is not KIND:pattern");
  const string_view kind = trimmed(take_until(line, ':'));
  if (std::ranges::count(kSurvivableKinds, kind) == 0) {
    refuse_with(number, [kind](Text& out) {
      out << "unknown kind '" << Printable{shortened(kind)} << "'; the kinds are";
      for (const string_view known : kSurvivableKinds)
        out << ' ' << known << (known == kSurvivableKinds.back() ? "" : ",");
    });
  }
  if (trimmed(line).empty()) refuse(number, "the pattern is empty");
  return {kind, trimmed(line)};
}

// The pieces between the stars must come in order, and each takes the first place that it can.
bool matches(string_view pattern, string_view text) {
  if (text.empty()) return false;
  bool is_at_start = pattern.starts_with('^');
  if (is_at_start) pattern.remove_prefix(1);
  const bool is_to_end = pattern.ends_with('$');
  if (is_to_end) pattern.remove_suffix(1);
  for (;; is_at_start = false) {
    const bool is_last = pattern.find('*') == string_view::npos;
    const string_view piece = take_until(pattern, '*');
    if (is_last && is_to_end) return is_at_start ? text == piece : text.ends_with(piece);
    const size_t at = text.find(piece);
    if (at == string_view::npos || (is_at_start && at != 0)) return false;
    if (is_last) return true;
    text.remove_prefix(at + piece.size());
  }
}

// Damage may be found far from its cause, so an overflow goes by its object too.
void for_each_judged_place(const Record& record, PlaceVisitor visit) {
  const Error& error = record.error;
  for_each_place(record, record.stack, visit);
  if (error.kind != kLeak && error.kind != "heap-overflow") return;
  for_each_place(record, error.history.allocation, visit);
  if (error.object && error.object->site) for_each_place(record, error.object->site, visit);
}

}  // namespace

void load() {
  string_view text = read_text();
  Rule* all = meta_heap::create_zeroed_array<Rule>(std::ranges::count(text, ':') + 1);
  if (all == nullptr) refuse(0, "there is no memory");
  size_t count = 0;
  for (size_t number = 1; !text.empty(); ++number) {
    const string_view line = trimmed(take_until(text, '\n'));
    if (!line.empty() && !line.starts_with('#')) all[count++] = parse(line, number);
  }
  rules = {all, count};
}

bool has_kind(string_view kind) {
  return std::ranges::any_of(rules, [kind](const Rule& rule) { return rule.kind == kind; });
}

bool has_errors() {
  return std::ranges::any_of(rules, [](const Rule& rule) { return rule.kind != kLeak; });
}

bool apply_to(const Record& record) {
  const Error& error = record.error;
  bool is_matched = false;
  const auto try_name = [&](string_view name) {
    is_matched = is_matched || std::ranges::any_of(rules, [&](const Rule& rule) {
                   return rule.kind == error.kind && matches(rule.pattern, name);
                 });
  };
  if (error.kind == kLeak && error.object && error.object->site)
    try_name(site::sites[error.object->site].identity.name);
  for_each_judged_place(record, [&](const Place& place) {
    try_name(place.module);
    try_name(place.function);
  });
  if (is_matched) return true;

  symbolizer::learn([&](PlaceVisitor visit) { for_each_judged_place(record, visit); });
  bool is_whole = true;
  for_each_judged_place(record, [&](const Place& place) {
    const std::optional<string_view> answer = symbolizer::answer_for(place);
    is_whole &= answer || place.module.empty();
    symbolizer::for_each_source(answer.value_or(""), [&](const symbolizer::Source& source) {
      try_name(source.function);
      try_name(source.file);
    });
  });
  if (Doubt none = Doubt::kNone; !is_matched && !is_whole)
    doubt.compare_exchange_strong(none, Doubt::kArisen);
  return is_matched;
}

void warn_if_unjudged() {
  if (Doubt arisen = Doubt::kArisen; !doubt.compare_exchange_strong(arisen, Doubt::kSaid)) return;
  warn([](Text& out) {
    out << "some suppressions could not be judged, since " << symbolizer::reason_for_silence()
        << ". They were matched only against modules and exported names.";
  });
}

}  // namespace cling::report::suppressions
