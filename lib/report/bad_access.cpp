#include "report/bad_access.h"

#include "os/extent.h"

namespace cling::report {
namespace {

// Prints as "0x..., N bytes into the", or before or after it.
struct Position {
  uintptr_t address;
  const Object& object;
};

Text& operator<<(Text& out, const Position& position) {
  const uintptr_t address = position.address;
  const Extent object = Extent::at(position.object.address, position.object.size);
  out << Hex{address} << ", ";
  if (address < object.begin) return out << object.begin - address << " bytes before the ";
  if (address < object.end) return out << address - object.begin << " bytes into the ";
  return out << address - object.end << " bytes after the ";
}

std::string_view verb_of(const Access& access) {
  return access.is_write ? "write to " : "read of ";
}

[[noreturn]] void finish(Report& report, Site site, const History& history = {},
                         uintptr_t instruction = 0) {
  report.out().flush();
  print_site(report.out(), site);
  print_history(report.out(), history);
  report.finish(instruction);
}

}  // namespace

void damaged_canary(uintptr_t address, const Object& object) {
  Report report("heap-overflow");
  report.out() << "the canary was overwritten at " << Position{address, object} << object << '\n';
  finish(report, object.site);
}

void guard_page_access(const Access& access, const Object& nearest, const History& history) {
  Report report("heap-overflow");
  report.out() << verb_of(access) << "a guard page at " << Position{access.address, nearest}
               << nearest << '\n';
  finish(report, nearest.site, history, access.instruction);
}

void guard_page_access(const Access& access) {
  Report report("heap-overflow");
  report.out() << verb_of(access) << "a guard page at " << Hex{access.address}
               << ", with no object near\n";
  report.finish(access.instruction);
}

void use_after_free(const Access& access, const Object& object, const History& history) {
  Report report("use-after-free");
  report.out() << verb_of(access) << Position{access.address, object} << "freed " << object << '\n';
  finish(report, object.site, history, access.instruction);
}

void write_after_free(uintptr_t address, const Object& object) {
  Report report("write-after-free");
  report.out() << "something wrote to " << Position{address, object} << "freed " << object << '\n';
  finish(report, object.site);
}

}  // namespace cling::report
