// Tells a fault that comes from a pointer in uninitialised memory. Each processor's folder defines
// it.
#pragma once

#include <csignal>
#include <cstdint>
#include <optional>

namespace cling::guard {

// The arguments are those of a handler for SIGSEGV. The pointer, if it is what caused the fault.
std::optional<uintptr_t> uninitialised_pointer_of(const siginfo_t& info, const void* context);

}  // namespace cling::guard
