#include <sys/auxv.h>

#include "os/pages.h"

namespace cling::os {

// The loader gives PROT_BTI to a module that has landing pads throughout.
unsigned protection_for_branches(Extent properties) {
  constexpr uint64_t kProcessorHasBti = uint64_t{1} << 17;
  constexpr unsigned kProtectBranches = 0x10;
  constexpr size_t kNoteHeaderSize = 16;
  constexpr uint32_t kFeatures = 0xc000'0000;
  struct Property {
    uint32_t type, size, first_word;
  };
  if ((getauxval(AT_HWCAP2) & kProcessorHasBti) == 0) return 0;
  for (uintptr_t at = properties.begin + kNoteHeaderSize;
       at + sizeof(Property) <= properties.end;) {
    const Property& property = *pointer_to<const Property>(at);
    if (property.type == kFeatures) return (property.first_word & 1) != 0 ? kProtectBranches : 0;
    at += offsetof(Property, first_word) + align_up(property.size, sizeof(uintptr_t));
  }
  return 0;
}

}  // namespace cling::os
