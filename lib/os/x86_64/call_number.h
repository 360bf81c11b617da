#pragma once

#include <ucontext.h>

#include <optional>

namespace cling::os {

// The number of the system call from which a thread has just returned. The result has overwritten
// it, so this reads the instructions before the call. Nothing if they leave any doubt.
std::optional<long> number_of_last_call(const ucontext_t& context);

}  // namespace cling::os
