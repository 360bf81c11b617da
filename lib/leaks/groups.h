// From leaked objects to reports: one for each place that allocated them. Threads run meanwhile.
#pragma once

#include <span>

#include "leaks/mapped.h"
#include "leaks/objects.h"
#include "report/leak.h"

namespace cling::leaks {

class Groups {
 public:
  // Reorders the objects, and changes the reach of those that prove to be suppressed or no leaks.
  // False if there is no memory. It may take the site lock.
  [[nodiscard]] bool gather(Mode& mode, std::span<Object> objects);

  // The direct ones and then the indirect ones, each largest first.
  std::span<const report::Leak> leaks() const { return leaks_.items(); }
  const report::LeakTotals& totals() const { return totals_; }

 private:
  void suppress(std::span<Object> leaked);
  void merge_and_sort();

  Mapped<report::Leak> leaks_;
  report::LeakTotals totals_;
};

}  // namespace cling::leaks
