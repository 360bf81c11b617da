// What a run has gone on from, for its last record. It takes no lock.
#pragma once

#include <string_view>

#include "report/leak.h"

namespace cling::report::summary {

void count_error(std::string_view kind);
void count_repeat();
void count_suppressed();
// Whether this process has gone on from an error that was not suppressed.
bool has_errors();

// These two say nothing if there was no finding.
void write(const LeakTotals& leaks);
void write_for_leaks(const LeakTotals& leaks);

void start_in_child();

}  // namespace cling::report::summary
