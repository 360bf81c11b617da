#include "guard/tracked.h"

#include "report/bad_access.h"

namespace cling::guard {
namespace {

report::History history_of(const Tracked& tracked) {
  return {stored_stacks.frames(tracked.allocation), stored_stacks.frames(tracked.release)};
}

}  // namespace

void Tracked::expect_live(const void* pointer, Operation operation) const {
  if (address_of(pointer) != address || life != Life::kLive)
    report::bad_pointer(operation, address_of(pointer), object(), history_of(*this));
}

void Tracked::begin_release(std::atomic<Life>& shared) const {
  Life expected = Life::kLive;
  if (!shared.compare_exchange_strong(expected, Life::kDying)) report_double_free();
}

void Tracked::report_double_free() const {
  report::bad_pointer(Operation::kFree, address, object(), history_of(*this));
}

void Tracked::expect_accessible(const Access& access) const {
  if (life != Life::kLive) report::use_after_free(access, object(), history_of(*this));
}

}  // namespace cling::guard
