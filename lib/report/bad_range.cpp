#include "report/bad_range.h"

#include "os/extent.h"

namespace cling::report {

void bad_range(const Range& range, const Object& object, bool is_freed, const History& history) {
  const Extent bytes = Extent::at(object.address, object.size);
  const auto sentence = [&](Text& out) {
    out << range.function << (range.is_write ? " writes " : " reads ")
        << (range.is_size_known ? "" : "at least ") << range.size
        << (range.size == 1 ? " byte" : " bytes") << " at offset ";
    if (range.address < bytes.begin)
      out << '-' << bytes.begin - range.address;
    else
      out << range.address - bytes.begin;
    out << " of the " << (is_freed ? "freed " : "") << object;
  };
  const uintptr_t first_bad =
      !is_freed && bytes.contains(range.address) ? bytes.end : range.address;
  halt_or_go_on(
      {is_freed ? "use-after-free" : "heap-overflow", sentence, first_bad, object, history});
}

}  // namespace cling::report
