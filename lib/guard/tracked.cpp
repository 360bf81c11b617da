#include "guard/tracked.h"

#include "report/bad_access.h"

namespace cling::guard {
namespace {

report::History history_of(const Tracked& tracked) {
  return {stored_stacks.frames(tracked.allocation), stored_stacks.frames(tracked.release)};
}

}  // namespace

void Tracked::expect_live(const void* pointer, Operation operation) const {
  if (address_of(pointer) < address) report::foreign_free(operation, address_of(pointer));
  if (address_of(pointer) > address)
    report::interior_free(operation, address_of(pointer), object());
  if (life != Life::kLive) report_double_free(operation);
}

void Tracked::report_double_free(Operation operation) const {
  report::double_free(operation, object(), history_of(*this));
}

void Tracked::expect_accessible(const Access& access) const {
  if (life != Life::kLive) report::use_after_free(access, object(), history_of(*this));
}

}  // namespace cling::guard
