#pragma once

#include "support/health.h"

namespace cling::scan {

// Counts a scan that has ended, and says once that scans keep failing. Needs lock().
void record_end(Health::ScanFailure failure);

}  // namespace cling::scan
