#include "report/bad_free.h"

namespace cling::report {
namespace {

std::string_view name_of(Operation operation) {
  switch (operation) {
    case Operation::kRealloc:
      return "realloc";
    case Operation::kUsableSize:
      return "malloc_usable_size";
    default:
      return "free";
  }
}

[[noreturn]] void finish_with_site(Report& report, Site site, const History& history = {}) {
  report.out().flush();
  print_site(report.out(), site);
  print_history(report.out(), history);
  report.finish();
}

}  // namespace

void double_free(Operation operation, const Object& object, const History& history) {
  Report report(operation == Operation::kUsableSize ? "use-after-free" : "double-free");
  report.out() << name_of(operation) << " of the " << object << ", which is already free\n";
  finish_with_site(report, object.site, history);
}

void interior_free(Operation operation, uintptr_t address, const Object& object) {
  Report report("invalid-free");
  report.out() << name_of(operation) << " of " << Hex{address} << ", which is "
               << address - object.address << " bytes from the start of the " << object << '\n';
  finish_with_site(report, object.site);
}

void foreign_free(Operation operation, uintptr_t address) {
  Report report("invalid-free");
  report.out() << name_of(operation) << " of " << Hex{address}
               << ", which did not come from this heap\n";
  report.finish();
}

}  // namespace cling::report
