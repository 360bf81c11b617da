#include "guard/uninitialised.h"

#include "guard/patterns.h"
#include "os/signals.h"

namespace cling::guard {

std::optional<uintptr_t> uninitialised_pointer_of(const siginfo_t& info, const void* /*context*/) {
  const uintptr_t address = address_of(info.si_addr);
  return os::is_page_fault(info) && is_uninitialised(address) ? std::optional(address)
                                                              : std::nullopt;
}

}  // namespace cling::guard
