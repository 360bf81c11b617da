#include "report/summary.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <numeric>

#include "os/whoami.h"
#include "report/suppressions.h"

namespace cling::report::summary {
namespace {

// The last of kSurvivableKinds is no error, and its place is for any that is not among them.
constexpr size_t kOther = kSurvivableKinds.size() - 1;

template <class Number>
struct Counts {
  std::array<Number, kOther + 1> errors{};
  Number repeats = 0;
  Number suppressed = 0;
};
constinit Counts<std::atomic<size_t>> counts;

Counts<size_t> counts_now() {
  Counts<size_t> now{{}, counts.repeats, counts.suppressed};
  std::ranges::copy(counts.errors, now.errors.begin());
  return now;
}

size_t total_of(const Counts<size_t>& seen) {
  return std::accumulate(seen.errors.begin(), seen.errors.end(), size_t{0});
}

void for_each_kind(const Counts<size_t>& seen,
                   Callback<void(bool is_first, std::string_view kind, size_t count)> visit) {
  bool is_first = true;
  for (size_t index = 0; index <= kOther; ++index) {
    if (seen.errors[index] == 0) continue;
    visit(std::exchange(is_first, false), index == kOther ? "other" : kSurvivableKinds[index],
          seen.errors[index]);
  }
}

void print_words(Text& out, const Counts<size_t>& seen, const LeakTotals& leaks) {
  out << "process " << os::identity_on_record().process;
  if (total_of(seen) + seen.repeats != 0) {
    out << "; " << Count{total_of(seen), "error"};
    for_each_kind(seen, [&](bool is_first, std::string_view kind, size_t count) {
      out << (is_first ? ": " : ", ") << count << ' ' << kind;
    });
  }
  if (seen.repeats != 0) out << "; " << Count{seen.repeats, "repeat"} << " not shown";
  if (seen.suppressed != 0) out << "; " << Count{seen.suppressed, "error"} << " suppressed";
  if (leaks.objects() != 0) out << "; " << Amount{leaks.bytes(), leaks.objects()} << " leaked";
  if (leaks.indirect.objects != 0) out << ", " << leaks.indirect << " of that indirectly";
  if (leaks.suppressed.objects != 0) out << "; leaks of " << leaks.suppressed << " suppressed";
}

void print_members(Text& out, const Counts<size_t>& seen, const LeakTotals& leaks) {
  out << R"(,"errors":{)";
  for_each_kind(seen, [&](bool is_first, std::string_view kind, size_t count) {
    out << (is_first ? "\"" : ",\"") << kind << "\":" << count;
  });
  out << R"(},"repeats":)" << seen.repeats << R"(,"suppressed_errors":)" << seen.suppressed;
  const auto print = [&](std::string_view name, Amount amount) {
    out << ",\"" << name << R"(_leaks":{"bytes":)" << amount.bytes << R"(,"objects":)"
        << amount.objects << '}';
  };
  print("direct", leaks.direct);
  print("indirect", leaks.indirect);
  print("suppressed", leaks.suppressed);
}

void write(const Counts<size_t>& seen, const LeakTotals& leaks) {
  if (total_of(seen) + seen.repeats + leaks.objects() == 0) return;
  const auto words = [&](Text& out) { print_words(out, seen, leaks); };
  const auto members = [&](Text& out) { print_members(out, seen, leaks); };
  list({.kind = kSummary, .sentence = words, .members = members});
}

}  // namespace

void count_error(std::string_view kind) {
  const size_t index = std::ranges::find(kSurvivableKinds, kind) - kSurvivableKinds.begin();
  ++counts.errors[std::min(index, kOther)];
}

void count_repeat() { ++counts.repeats; }

void count_suppressed() { ++counts.suppressed; }

bool has_errors() {
  const Counts<size_t> now = counts_now();
  return total_of(now) + now.repeats != 0;
}

void write(const LeakTotals& leaks) { write(counts_now(), leaks); }

void write_for_leaks(const LeakTotals& leaks) { write({}, leaks); }

void start_in_child() { new (&counts) decltype(counts); }

}  // namespace cling::report::summary
