#include "modes/counting/profile.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <climits>
#include <utility>

#include "modes/counting/counts.h"
#include "modes/counting/vocabulary.h"
#include "os/mappings.h"
#include "os/output.h"
#include "os/sealed.h"
#include "os/threads.h"
#include "site/sites.h"
#include "support/json.h"
#include "support/layout.h"
#include "support/meta_heap.h"
#include "support/options.h"

namespace cling::counting {
namespace {

using std::string_view;
using Path = std::array<char, PATH_MAX>;

// Written once, at start-up.
CLING_SEALED constinit struct {
  string_view program, folder;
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

// Those in which no site lies. The loader's own list has a lock that a fork can leave held.
void write_other_modules(Text& out, Comma comma, uint32_t known) {
  std::array<char, 1024> buffer{};
  os::MappingList list(false, buffer);
  uintptr_t header = 0;
  while (const std::optional<os::Mapping> mapping = list.next()) {
    const string_view path = mapping->name;
    const bool is_code = (mapping->protection & PROT_EXEC) != 0;
    if (mapping->file_offset == 0) header = mapping->extent.begin;
    if (!is_code || header == 0 || !path.starts_with('/') || path == origin.program) continue;
    uint32_t number = 1;
    while (number <= known && site::module_of(number).load_bias != header) ++number;
    if (number > known)
      out << comma() << '\n' << R"({"path":")" << Escaped{path} << R"(","build_id":""})";
    header = 0;
  }
}

void write_settings(Text& out, bool is_process_malloc) {
  out << R"("environment":[)";
  Comma comma;
  for_each_setting(layout.allocator_settings, [&](string_view name, string_view value) {
    out << comma() << '"' << name << '=' << value << '"';
  });
  out << "],\n\"options\":{";
  comma = {};
  for_each_option(options, [&](string_view name, string_view value) {
    out << comma() << '"' << name << R"(":")" << Escaped{value} << '"';
  });
  out << "},\n\"health\":{";
  comma = {};
  for_each_member(
      health, layout.has_instrumented_code, is_process_malloc,
      [&](string_view name, auto value) { out << comma() << '"' << name << "\":" << value; });
  out << '}';
}

void write_document(Text& out, string_view mode, bool is_process_malloc) {
  out << R"({"format":"cling-profile","version":1,"source":"self","time":)" << os::unix_seconds()
      << R"(,"program":")" << Escaped{origin.program} << R"(","pid":)"
      << static_cast<unsigned>(os::process_id()) << R"(,"mode":")" << mode << "\",";
  write_settings(out, is_process_malloc);

  write_usage(out << ",\n\"totals\":{", totals());
  out << "},\n\"pools\":[";
  Comma comma;
  for (uint32_t id = 1, count = site::sites->count(); id <= count; ++id)
    if (const PoolCounts* counts = counts_of(Site(id)))
      write_pool(out << comma() << '\n', Site(id), *counts);

  // After the pools, so that a module which another thread loads meanwhile is listed.
  out << "],\n\"modules\":[";
  comma = {};
  const uint32_t known = site::module_count();
  for (uint32_t number = 1; number <= known; ++number)
    write_module(out << comma() << '\n', site::module_of(number));
  write_other_modules(out, comma, known);
  out << "]}\n";
}

}  // namespace

void remember_origin() {
  Path* const buffers = meta_heap::create_zeroed_array<Path>(2);
  if (buffers == nullptr) return;
  origin.program = os::executable_path(buffers[0]);
  origin.folder = os::working_directory(buffers[1]);
}

int write_profile(string_view path, RelativeTo base, bool is_process_malloc) {
  Path expanded;
  if (!expand(path, base, expanded)) return ENAMETOOLONG;
  const os::HarmlessWrites harmless;
  const int file = os::create_output(expanded.data());
  if (file < 0) return -file;
  Text out(file);
  write_document(out, name_of(*options.mode), is_process_malloc);
  const int write_error = out.flush();
  const int close_error = os::close_output(file);
  return write_error != 0 ? write_error : close_error;
}

}  // namespace cling::counting
