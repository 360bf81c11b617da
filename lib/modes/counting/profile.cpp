#include "modes/counting/profile.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <climits>
#include <utility>

#include "modes/counting/counts.h"
#include "modes/counting/json.h"
#include "os/output.h"
#include "os/threads.h"
#include "site/sites.h"
#include "support/sparse.h"

namespace cling::counting {
namespace {

using std::string_view;
using Path = std::array<char, PATH_MAX>;

// These turn a program's own allocator off. No other variable goes into a profile, since the
// environment holds secrets.
struct Setting {
  string_view name;
  string_view value;
};
constexpr std::array<Setting, 2> kSettings{{{"PYTHONMALLOC", "malloc"}, {"USE_ZEND_ALLOC", "0"}}};

// Written once, at start-up.
CLING_SPARSE constinit struct {
  Path program_buffer, folder_buffer;
  string_view program, folder;
  std::array<bool, kSettings.size()> has_setting;
} origin{};

// Gives nothing the first time that it is called, and a comma after that.
class Comma {
 public:
  string_view operator()() { return std::exchange(text_, ","); }

 private:
  string_view text_;
};

// False if the result is too long.
bool expand(string_view pattern, RelativeTo base, Path& path) {
  char* end = path.begin();
  const auto append = [&](string_view text) {
    end = std::copy_n(text.begin(), std::min<size_t>(text.size(), path.end() - end), end);
  };
  if (base == RelativeTo::kOrigin && !pattern.starts_with('/') && !origin.folder.empty()) {
    append(origin.folder);
    append("/");
  }
  while (!pattern.empty()) {
    if (pattern.starts_with("%p")) {
      end = std::to_chars(end, path.end(), os::process_id()).ptr;
    } else {
      append({pattern.data(), 1});
    }
    pattern.remove_prefix(pattern.starts_with("%p") || pattern.starts_with("%%") ? 2 : 1);
  }
  if (end == path.end()) return false;
  *end = '\0';
  return true;
}

string_view name_of(site::SiteIdentity::Kind kind) {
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

void write_usage(Text& out, const Usage& usage) {
  out << R"("allocations":)" << usage.allocations.load()           //
      << R"(,"allocated_bytes":)" << usage.allocated_bytes.load()  //
      << R"(,"live_objects":)" << usage.live_objects.load()        //
      << R"(,"live_bytes":)" << usage.live_bytes.load()            //
      << R"(,"peak_bytes":)" << usage.peak_bytes.load();
}

void write_frame(Text& out, site::Location location) {
  out << R"({"module":)";
  if (location.module == 0) {
    out << "null";
  } else {
    out << uint64_t{location.module} - 1;
  }
  // A return address may belong to the next line, or to the next function.
  out << R"(,"offset":)" << std::max<uint64_t>(location.offset, 1) - 1 << '}';
}

void write_pool(Text& out, Site site, const PoolCounts& counts) {
  const site::SiteIdentity& identity = site::sites[site].identity;
  out << R"({"id":)" << site.id() << R"(,"kind":")" << name_of(identity.kind) << R"(","name":")"
      << Escaped{identity.name} << R"(","frames":[)";
  for (Comma comma; const site::Location location : identity.chain)
    write_frame(out << comma(), location);
  out << R"(],"sizes":[)";
  Comma comma;
  const Requests& requests = counts.requests;
  requests.for_each_listed([&](uint64_t size) { out << comma() << size; });
  out << R"(],"more_sizes":)" << (requests.has_more() ? "true" : "false") << R"(,"min_size":)"
      << requests.smallest() << R"(,"max_size":)" << requests.largest() << ',';
  write_usage(out, counts.usage);
  out << '}';
}

void write_module(Text& out, const site::Module& module) {
  const string_view path = *module.path == '\0' ? origin.program : module.path;
  out << R"({"path":")";
  if (!path.starts_with('/') && path.find('/') != string_view::npos && !origin.folder.empty())
    out << Escaped{origin.folder} << '/';
  out << Escaped{path} << R"(","build_id":")";
  for (const std::byte byte : module.build_id) out << HexByte{std::to_integer<uint8_t>(byte)};
  out << R"("})";
}

void write_document(Text& out, string_view mode) {
  out << R"({"format":"cling-profile","version":1,"program":")" << Escaped{origin.program}
      << R"(","pid":)" << static_cast<unsigned>(os::process_id()) << R"(,"mode":")" << mode
      << R"(","environment":[)";
  Comma comma;
  for (size_t index = 0; index < kSettings.size(); ++index)
    if (origin.has_setting[index])
      out << comma() << '"' << kSettings[index].name << '=' << kSettings[index].value << '"';

  write_usage(out << "],\n\"totals\":{", totals());
  out << "},\n\"pools\":[";
  comma = {};
  for (uint32_t id = 1, count = site::sites->count(); id <= count; ++id)
    if (const PoolCounts* counts = counts_of(Site(id)))
      write_pool(out << comma() << '\n', Site(id), *counts);

  // After the pools, so that a module which another thread loads meanwhile is listed.
  out << "],\n\"modules\":[";
  comma = {};
  for (uint32_t number = 1, count = site::module_count(); number <= count; ++number)
    write_module(out << comma() << '\n', site::module_of(number));
  out << "]}\n";
}

}  // namespace

void remember_origin() {
  origin.program = os::executable_path(origin.program_buffer);
  origin.folder = os::working_directory(origin.folder_buffer);
  for (size_t index = 0; index < kSettings.size(); ++index)
    origin.has_setting[index] =
        os::trusted_environment_variable(kSettings[index].name) == kSettings[index].value;
}

int write_profile(string_view path, RelativeTo base, string_view mode) {
  Path expanded;
  if (!expand(path, base, expanded)) return ENAMETOOLONG;
  const os::HarmlessWrites harmless;
  const int file = os::create_output(expanded.data());
  if (file < 0) return -file;
  Text out(file);
  write_document(out, mode);
  const int write_error = out.flush();
  const int close_error = os::close_output(file);
  return write_error != 0 ? write_error : close_error;
}

}  // namespace cling::counting
