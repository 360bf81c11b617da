// A record for people.

#include <utility>

#include "report/record.h"
#include "report/symbolizer.h"
#include "site/sites.h"

namespace cling::report {
namespace {

Printable name_or_unknown(std::string_view name) { return {name.empty() ? "??" : name}; }

// The form is that of `cling-report symbolize`, which then leaves the line alone.
void print_with_lines(Text& out, const Place& place, std::string_view sources) {
  out << '(' << Printable{place.module} << '+' << Hex{place.offset} << ')';
  std::string_view separator = " ";
  symbolizer::for_each_source(sources, [&](const symbolizer::Source& source) {
    out << std::exchange(separator, ", inlined in ") << name_or_unknown(source.function) << ' '
        << name_or_unknown(source.file) << ':' << source.line;
  });
}

// It keeps all that `cling-report symbolize` needs.
void print_without_lines(Text& out, const Place& place, std::string_view function) {
  out << "in " << name_or_unknown(function) << " (";
  if (place.module.empty()) {
    out << "??" << '+' << Hex{place.address} << ')';
    return;
  }
  out << Printable{place.module} << '+' << Hex{place.offset} << ") (BuildId: " << place.build_id
      << (place.build_id.bytes.empty() ? "none)" : ")");
}

template <class Places>
void print_frames(Text& out, const Record& record, Places places) {
  for_each_frame(record, places, out,
                 [&](size_t number, const Place& place, std::string_view sources) {
                   bool has_line = false;
                   std::string_view function = place.function;
                   symbolizer::for_each_source(sources, [&](const symbolizer::Source& source) {
                     has_line |= source.line != 0;
                     if (!source.function.empty()) function = source.function;
                   });
                   out << "    #" << number << ' ' << Hex{place.address} << ' ';
                   has_line ? print_with_lines(out, place, sources)
                            : print_without_lines(out, place, function);
                   out << '\n';
                 });
}

void print_stack(Text& out, const Record& record, std::string_view title,
                 std::span<const uintptr_t> addresses) {
  if (!addresses.empty()) print_frames(out << "  " << title << ":\n", record, addresses);
}

std::string_view remark_on(site::SiteIdentity::Kind kind) {
  using enum site::SiteIdentity::Kind;
  switch (kind) {
    case kUnresolved:
      return ", unresolved";
    case kOverflow:
      return ", shared past the limit on pools";
    case kEverything:
      return ", shared by all under sites=none";
    default:
      return "";
  }
}

void print_site(Text& out, const Record& record, Site site) {
  const site::SiteIdentity& identity = site::sites[site].identity;
  out << "  allocated by site " << site.id();
  if (!identity.name.empty()) out << " (" << Printable{shortened(identity.name)} << ')';
  out << remark_on(identity.kind) << (identity.defining_chain().empty() ? "\n" : ":\n");
  print_frames(out, record, site);
}

}  // namespace

Text& operator<<(Text& out, const Object& object) {
  return out << object.reported_size() << (object.is_slot ? "-byte slot at " : "-byte object at ")
             << Hex{object.address};
}

void print_headline(Text& out, const Record& record) {
  const std::string_view kind = record.error.kind;
  out << "cling: ";
  if (kind != kWarning && kind != kFailure) out << kind << ": ";
  out << Printable{record.message} << '\n';
}

void print_stacks(Text& out, const Record& record) {
  const Error& error = record.error;
  // There is no site if the meta-heap had no room to learn it.
  if (error.object && error.object->site) print_site(out, record, error.object->site);
  print_stack(out, record, "allocated at", error.history.allocation);
  print_stack(out, record, "freed at", error.history.release);
  print_stack(out, record, "current stack", record.stack);
}

void print_origin(Text& out, const Record& record) {
  const auto name = [&](std::string_view text) {
    if (!text.empty()) out << " (" << Printable{text} << ')';
  };
  std::string_view program = record.program;
  program.remove_prefix(program.rfind('/') + 1);
  out << "  process " << record.identity.process;
  name(program);
  out << ", thread " << record.identity.thread;
  name(record.identity.name.data());
  out << ", at " << Time{record.time} << (record.is_fatal ? "\n" : "; it goes on\n");
}

}  // namespace cling::report
