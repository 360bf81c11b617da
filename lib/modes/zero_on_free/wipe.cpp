#include "modes/zero_on_free/wipe.h"

#include <algorithm>
#include <cstring>

#include "heap/contents.h"
#include "heap/huge_pages.h"
#include "os/pages.h"
#include "report/bad_access.h"

namespace cling {
namespace {

void write_zeroes(Extent extent) { std::memset(pointer_to(extent.begin), 0, extent.size()); }

}  // namespace

void wipe(Extent extent) {
  if (extent.size() < kSmallestWipeByDiscard) return write_zeroes(extent);
  const Extent pages = extent.inner(os::page_size());
  if (!heap::return_pages(pages)) return write_zeroes(extent);
  write_zeroes({extent.begin, pages.begin});
  write_zeroes({pages.end, extent.end});
}

void check_wiped(const report::Object& object) {
  if (object.size >= kSmallestWipeByDiscard) return wipe(Extent::at(object.address, object.size));
  if (heap::is_zero(Extent::at(object.address, object.size))) [[likely]]
    return;
  const char* bytes = pointer_to<const char>(object.address);
  const char* written = std::find_if(bytes, bytes + object.size, [](char it) { return it != 0; });
  report::write_after_free(address_of(written), object);
}

}  // namespace cling
