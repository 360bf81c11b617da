#include "api/ending.h"

#include <cstdint>

#include "api/runtime.h"
#include "cling.h"
#include "leaks/leaks.h"
#include "modes/counting/counting.h"
#include "os/libc.h"
#include "report/log.h"
#include "report/standard_error.h"
#include "report/summary.h"
#include "support/options.h"

namespace cling {
namespace {

bool has_last_word() { return options.leaks || !options.halt_on_error; }

std::optional<report::LeakTotals> check_for_leaks(bool is_exiting) {
  if (is_process_malloc()) return leaks::check(mode(), is_exiting);
  leaks::say_unchecked("the process's malloc is not Cling's");
  return std::nullopt;
}

void conclude(void* /*unused*/) {
  report::standard_error::use_spare_if_closed();
  const std::optional<report::LeakTotals> leaks =
      options.leaks ? check_for_leaks(true) : report::LeakTotals();
  report::summary::write(leaks.value_or(report::LeakTotals()));
  report::log::finish();
  const bool has_failed = !leaks || leaks->objects() != 0 ||
                          (options.mode == ModeName::kDetect && report::summary::has_errors());
  if (has_failed && options.exit_code != 0)
    os::finish_exit_with(static_cast<int>(options.exit_code));
}

}  // namespace

// Exit handlers such as coreutils' close standard error before the library's destructor runs. A
// thread's destructors run before those, and a copy made this late keeps no pipe open for long.
void prepare_ending() {
  const auto arrange = [] {
    os::call_before_exit_handlers([](void*) { report::standard_error::keep(); });
  };
  if (counting::is_on())
    counting::leave_out(arrange);
  else if (options.leaks || (options.mode == ModeName::kDetect && !options.halt_on_error))
    arrange();
}

void end_run() {
  report::wait_for_fatal_report();
  // Other modules' destructors may still free objects, or make errors.
  has_last_word() ? os::call_after_destructors(conclude) : report::log::finish();
}

}  // namespace cling

size_t cling_report_leaks() {
  const std::optional<cling::report::LeakTotals> leaks = cling::check_for_leaks(false);
  if (!leaks) return SIZE_MAX;
  cling::report::summary::write_for_leaks(*leaks);
  return leaks->bytes();
}
