// The arguments that a format of printf's takes.
#pragma once

#include <cstdarg>

#include "api/checks/call.h"

namespace cling::checks {

// Checks the format itself, and what %s reads and %n writes. It gives up at a numbered argument or
// a conversion that the program has added. `arguments` stays where it is.
template <class Char>
void check_conversions(Call call, const Char* format, va_list arguments);

}  // namespace cling::checks
