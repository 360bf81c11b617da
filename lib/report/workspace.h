// The stack and the memory in which one record is made. Each has its own mapping, so threads share
// nothing, and a report needs little of the stack that it starts on.
#pragma once

#include <span>

#include "support/callback.h"

namespace cling::report {

// Calls `work` with zeroed memory for a text, and with SIGPIPE and most other signals blocked.
// If `is_last_word`, that text is left where debuggers look for the cause of an
// abort. With no memory to be had, it runs on the caller's stack, with less room.
void in_workspace(bool is_last_word, Callback<void(std::span<char> text)> work);

}  // namespace cling::report
