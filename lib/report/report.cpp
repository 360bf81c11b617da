#include "report/report.h"

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <climits>

#include "os/processor.h"
#include "site/sites.h"
#include "site/stack.h"
#include "support/sparse.h"

namespace cling::report {
namespace {

constexpr size_t kDeepestStack = 48;

constinit std::atomic<uintptr_t> reporting_thread = 0;

std::string_view path_or_program(const char* path) {
  if (path != nullptr && *path != '\0') return path;
  // Not on the stack, which may be a small one.
  CLING_SPARSE static constinit std::array<char, PATH_MAX> buffer{};
  const std::string_view program = os::executable_path(buffer);
  return program.empty() ? "program" : program;
}

// Only the dynamic symbols are in memory; cling-report finds the other names.
const char* function_at(uintptr_t address) {
  Dl_info info{};
  const bool is_known = dladdr(pointer_to(address), &info) != 0 && info.dli_sname != nullptr;
  return is_known ? info.dli_sname : "??";
}

// A return address belongs to the next line, or even to the next function.
uintptr_t inside_call(uintptr_t return_address) { return return_address - 1; }

void print_unknown_frame(Text& out, size_t number, uintptr_t address) {
  out << "    #" << number << ' ' << Hex{address} << " in ?? (?" << "?+" << Hex{address} << ")\n";
}

void print_frame(Text& out, size_t number, uintptr_t address, const char* function,
                 const site::Module& module) {
  out << "    #" << number << ' ' << Hex{address} << " in " << function << " ("
      << path_or_program(module.path) << '+' << Hex{address - module.load_bias} << ") (BuildId: ";
  constexpr std::string_view kDigits = "0123456789abcdef";
  for (const std::byte byte : module.build_id)
    out << kDigits[static_cast<size_t>(byte) / 16] << kDigits[static_cast<size_t>(byte) % 16];
  out << (module.build_id.empty() ? "none)\n" : ")\n");
}

void print_address(Text& out, size_t number, uintptr_t address) {
  const std::optional<site::Loaded> module = site::find_loaded(address);
  if (!module) return print_unknown_frame(out, number, address);
  print_frame(out, number, address, function_at(address),
              {module->path(), site::build_id_of(*module), 0, module->map->l_addr});
}

void print_location(Text& out, size_t number, site::Location location) {
  if (location.module == 0) {
    print_unknown_frame(out, number, inside_call(location.offset));
    return;
  }
  const site::Module& module = site::module_of(location.module);
  const uintptr_t address = inside_call(module.load_bias + location.offset);
  // Another module may be at that address by now, and its names would mislead.
  const std::optional<site::Loaded> now = site::find_loaded(address);
  const bool is_in_place =
      now && now->map->l_addr == module.load_bias && std::string_view(now->path()) == module.path;
  print_frame(out, number, address, is_in_place ? function_at(address) : "??", module);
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

}  // namespace

Text& operator<<(Text& out, const Object& object) {
  return out << object.size << "-byte object at " << Hex{object.address};
}

void print_stack(Text& out, std::string_view title, std::span<const uintptr_t> addresses,
                 uintptr_t instruction) {
  out << "  " << title << ":\n";
  for (size_t number = 0; number < addresses.size(); ++number) {
    const uintptr_t address = addresses[number];
    print_address(out, number, address == instruction ? address : inside_call(address));
  }
}

void print_site(Text& out, Site site) {
  const site::SiteIdentity& identity = site::sites[site].identity;
  out << "  allocated by site " << site.id();
  if (!identity.name.empty()) out << " (" << identity.name << ')';
  // The first call of a type's pool need not be the one that made this object.
  const auto chain = identity.defining_chain();
  out << remark_on(identity.kind) << (chain.empty() ? "\n" : ":\n");
  for (size_t number = 0; number < chain.size(); ++number)
    print_location(out, number, chain[number]);
}

void print_history(Text& out, const History& history) {
  if (!history.allocation.empty()) print_stack(out, "allocated at", history.allocation);
  if (!history.release.empty()) print_stack(out, "freed at", history.release);
}

Report::Report(std::string_view kind) {
  // Wait a while for another thread's report to end the process, but never for ever.
  const uint64_t deadline = os::coarse_milliseconds() + 1000;
  uintptr_t expected = 0;
  while (!reporting_thread.compare_exchange_strong(expected, os::thread_identity()) &&
         expected != os::thread_identity() && os::coarse_milliseconds() < deadline) {
    expected = 0;
    os::relax();
  }
  out_ << "cling: " << kind << ": ";
}

void Report::finish(uintptr_t first_address) {
  // A damaged stack can fault the unwinder, so what is known goes out first.
  out_.flush();
  std::array<uintptr_t, kDeepestStack> buffer{};
  print_stack(out_, "current stack", site::unwind_stack(buffer, first_address), first_address);
  finish_without_stack();
}

void Report::finish_without_stack() {
  out_.flush();
  os::abort();
}

}  // namespace cling::report
