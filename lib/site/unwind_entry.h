#pragma once

#include <cstdint>
#include <span>

namespace cling::site {

// The bytes of the .eh_frame entry (FDE) of the function that holds `address`, found through the
// linker's sorted index. Empty if there is none. Takes no lock.
std::span<const uint8_t> find_unwind_entry(uintptr_t address);

}  // namespace cling::site
