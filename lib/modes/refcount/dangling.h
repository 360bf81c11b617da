#pragma once

#include "modes/refcount/freed_objects.h"

namespace cling::refcount {

// Lists on stderr each freed object that a watched word points to. Needs scan::lock().
void report_dangling(FreedObjects& freed);

}  // namespace cling::refcount
