#pragma once

#include "scan/retired.h"

namespace cling::refcount {

// Lists on stderr each freed object that a watched word points to. Needs scan::lock().
void report_dangling(scan::RetiredSet& freed);

}  // namespace cling::refcount
