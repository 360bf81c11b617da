#include "report/leak.h"

#include "report/suppressions.h"
#include "report/symbolizer.h"
#include "report/workspace.h"
#include "support/options.h"

namespace cling::report {
namespace {

void describe(const Leak& leak, Callback<void(const Error&)> use) {
  const auto sentence = [&](Text& out) {
    out << (leak.is_direct ? "direct" : "indirect") << " leak of " << leak.amount
        << (leak.amount.objects == 1 ? ", the " : ", such as the ") << leak.example;
  };
  const auto members = [&](Text& out) {
    out << R"(,"direct":)" << (leak.is_direct ? "true" : "false") << R"(,"bytes":)"
        << leak.amount.bytes << R"(,"objects":)" << leak.amount.objects;
  };
  use({kLeak, sentence, leak.example.address, leak.example, {leak.stack, {}}, 0, members});
}

// The record only says where to find places.
void with_record(const Leak& leak, std::string_view program, Callback<void(const Record&)> use) {
  describe(leak, [&](const Error& error) { use({error, {}, false, {}, program}); });
}

void with_program(Callback<void(std::string_view)> work) {
  in_workspace(false, [&](std::span<char> memory) { work(program_path(memory)); });
}

}  // namespace

Text& operator<<(Text& out, Amount amount) {
  return out << Count{amount.bytes, "byte"} << " in " << Count{amount.objects, "object"};
}

void look_up(std::span<const Leak> leaks) {
  if (leaks.empty() || (!options.symbolize && !suppressions::has_kind(kLeak))) return;
  with_program([&](std::string_view program) {
    symbolizer::learn([&](PlaceVisitor visit) {
      for (const Leak& leak : leaks)
        with_record(leak, program, [&](const Record& record) { for_each_place(record, visit); });
    });
  });
}

bool is_suppressed(const Leak& leak) {
  if (!suppressions::has_kind(kLeak)) return false;
  bool is_matched = false;
  with_program([&](std::string_view program) {
    with_record(leak, program, [&](const Record& it) { is_matched = suppressions::apply_to(it); });
  });
  return is_matched;
}

void list(const Leak& leak) {
  suppressions::warn_if_unjudged();
  describe(leak, [](const Error& finding) { list(finding); });
}

}  // namespace cling::report
