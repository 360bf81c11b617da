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

void wipe_sparsely(Extent extent) {
  if (extent.size() <= 8 * kKiB) return write_zeroes(extent);
  while (!extent.empty()) {
    const Extent part = extent.within({extent.begin, align_up(extent.begin + 1, 4 * kKiB)});
    if (!heap::is_zero(part)) write_zeroes(part);
    extent.begin = part.end;
  }
}

void wipe(Extent extent) {
  if (extent.size() < kSmallestWipeByDiscard) return wipe_sparsely(extent);
  const Extent pages = extent.inner(os::page_size());
  if (!heap::return_pages(pages)) return wipe_sparsely(extent);
  write_zeroes({extent.begin, pages.begin});
  write_zeroes({pages.end, extent.end});
}

uintptr_t first_nonzero(Extent bytes) {
  if (heap::is_zero(bytes)) [[likely]]
    return bytes.end;
  const char* first = pointer_to<const char>(bytes.begin);
  return address_of(std::find_if(first, first + bytes.size(), [](char it) { return it != 0; }));
}

void check_wiped(const report::Object& object) {
  const Extent bytes = Extent::at(object.address, object.size);
  if (object.size >= kSmallestWipeByDiscard) return wipe(bytes);
  if (const uintptr_t written = first_nonzero(bytes); written != bytes.end) [[unlikely]]
    report::write_after_free(written, object);
}

}  // namespace cling
