#pragma once

#include "os/signals.h"

namespace cling::hardened {

// A guard::FaultClient. Reports an access to one of this mode's guards, and otherwise gives false:
// a program may protect pages of its own objects, and handle the faults there.
bool report_if_guarded(const Access& access);

}  // namespace cling::hardened
