// A record for programs. Addresses are strings, since many readers keep numbers as doubles.

#include "report/record.h"
#include "report/symbolizer.h"
#include "site/sites.h"
#include "support/json.h"

namespace cling::report {
namespace {

// Prints as a string, or as null if it is empty.
struct String {
  std::string_view text;
};

Text& operator<<(Text& out, String string) {
  return string.text.empty() ? out << "null" : out << '"' << Escaped{string.text} << '"';
}

// The members are those that `cling-report symbolize` gives.
void print_sources(Text& out, const Place& place, std::string_view sources) {
  size_t count = 0;
  symbolizer::for_each_source(sources, [&](const symbolizer::Source& source) {
    out << (count == 0   ? ","
            : count == 1 ? R"(,"inlined_in":[{)"
                         : ",{")
        << R"("function":)"
        << String{source.function.empty() && count == 0 ? place.function : source.function};
    if (source.line != 0)
      out << R"(,"file":)" << String{source.file} << R"(,"line":)" << source.line;
    if (count++ != 0) out << '}';
  });
  if (count == 0) out << R"(,"function":)" << String{place.function};
  if (count > 1) out << ']';
}

template <class Places>
void print_frames(Text& out, const Record& record, std::string_view name, Places places) {
  out << ",\"" << name << "\":[";
  for_each_frame(
      record, places, out, [&](size_t number, const Place& place, std::string_view sources) {
        out << (number == 0 ? "" : ",") << R"({"address":")" << Hex{place.address} << '"';
        print_sources(out, place, sources);
        out << R"(,"module":)" << String{place.module};
        if (!place.module.empty())
          out << R"(,"offset":")" << Hex{place.offset} << R"(","build_id":")" << place.build_id
              << '"';
        out << '}';
      });
  out << ']';
}

void print_object(Text& out, const Object& object) {
  out << R"(,"object":{"address":")" << Hex{object.address}
      << (object.is_slot ? R"(","slot_size":)" : R"(","size":)") << object.reported_size();
  if (object.site)
    out << R"(,"site":)" << object.site.id() << R"(,"site_name":)"
        << String{shortened(site::sites[object.site].identity.name)};
  out << '}';
}

}  // namespace

void print_json(Text& out, const Record& record) {
  const Error& error = record.error;
  out << R"({"kind":")" << error.kind << R"(","message":)" << String{record.message}
      << R"(,"fatal":)" << (record.is_fatal ? "true" : "false")  //
      << R"(,"time":")" << Time{record.time} << R"(","program":)" << String{record.program}
      << R"(,"pid":)" << record.identity.process << R"(,"thread_id":)" << record.identity.thread
      << R"(,"thread_name":)" << String{record.identity.name.data()} << R"(,"address":)";
  const bool has_address =
      error.kind != kWarning && error.kind != kFailure && error.kind != kSummary;
  has_address ? out << '"' << Hex{error.address} << '"' : out << "null";
  if (error.object) print_object(out, *error.object);
  if (error.members) (*error.members)(out);

  // Only frames are left out for lack of room, so they come last.
  // A leak has no current stack, and so gives the best that there is of its own.
  if (error.kind != kLeak)
    print_frames(out, record, "stack", record.stack);
  else if (error.history.allocation.empty() && error.object && error.object->site)
    print_frames(out, record, "stack", error.object->site);
  else
    print_frames(out, record, "stack", error.history.allocation);
  if (error.object && error.object->site)
    print_frames(out, record, "site_stack", error.object->site);
  if (!error.history.allocation.empty())
    print_frames(out, record, "allocation_stack", error.history.allocation);
  if (!error.history.release.empty())
    print_frames(out, record, "free_stack", error.history.release);
  out << "}\n";
}

}  // namespace cling::report
