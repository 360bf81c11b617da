// Finds the objects that nothing can reach any more, and reports them.
#pragma once

#include <optional>

#include "modes/mode.h"
#include "report/leak.h"

namespace cling::leaks {

// For a function that the program or exit has called, with no lock held. It leaves errno alone.
// Nothing if the check could not be made, which it has then said.
std::optional<report::LeakTotals> check(Mode& mode, bool is_exiting);

// Says that there is no check, and why.
void say_unchecked(std::string_view reason);

// One check runs at a time, and its lock comes before all others. The first is only for a process
// that has had other threads.
void prepare_fork();
void finish_fork(bool is_child);

}  // namespace cling::leaks
