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

}  // namespace

void bad_pointer(Operation operation, uintptr_t address, const std::optional<Object>& holder,
                 const History& history) {
  const bool is_foreign = !holder || address < holder->address;
  const bool is_freed = !is_foreign && address == holder->address;
  Report report(!is_freed                             ? "invalid-free"
                : operation == Operation::kUsableSize ? "use-after-free"
                                                      : "double-free");
  Text& out = report.out() << name_of(operation) << " of ";
  if (is_foreign) {
    out << Hex{address} << ", which did not come from this heap\n";
    report.finish();
  }
  if (is_freed)
    out << "the " << *holder << ", which is already free\n";
  else
    out << Hex{address} << ", which is " << address - holder->address
        << " bytes from the start of the " << *holder << '\n';
  out.flush();
  // There is none if the meta-heap had no room to learn it.
  if (holder->site) print_site(out, holder->site);
  if (is_freed) print_history(out, history);
  report.finish();
}

void double_free(Operation operation, const Object& object) {
  bad_pointer(operation, object.address, object);
}

void wrong_size(const Object& object, size_t stated) {
  Report report("invalid-free");
  report.out() << "free of the " << object << " with the size " << stated << '\n';
  print_site(report.out(), object.site);
  report.finish();
}

void wrong_alignment(const Object& object, size_t asked, size_t stated) {
  Report report("invalid-free");
  report.out() << "free of the " << object << ", which is aligned to " << asked
               << ", with the alignment " << std::max(stated, alignof(std::max_align_t)) << '\n';
  print_site(report.out(), object.site);
  report.finish();
}

}  // namespace cling::report
