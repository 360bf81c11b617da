#include "guard/tracked.h"

#include "guard/guard_pages.h"
#include "guard/tracker.h"
#include "os/pages.h"
#include "os/sealed.h"
#include "os/threads.h"
#include "report/bad_access.h"
#include "support/options.h"

namespace cling::guard {
namespace {

// No page that is opened can be executed, so a jump would fault for ever.
bool can_go_on_from(const Access& access) {
  constexpr size_t kLongestInstruction = 15;
  return !options.halt_on_error && access.address - access.instruction > kLongestInstruction;
}

// Neither call harms the pages if they have a new object by now, so this needs no lock.
bool lift_guard(Extent pages) {
  return !pages.empty() && os::open(pages) &&
         (os::remove_guard_region(pages) || os::is_readable(pages.begin) ||
          !has_regions(os::Sharing::kPrivate));
}

}  // namespace

CLING_SEALED constinit Tracker* tracker = nullptr;

bool Tracked::check_live(const void* pointer, Operation operation) const {
  const uintptr_t given = address_of(pointer);
  if (given == address && life == Life::kLive) return true;
  // Nothing could stand for the contents that the program expects back.
  if (given != address && operation == Operation::kRealloc)
    report::bad_pointer(operation, given, object(), history());
  report::survivable::bad_pointer(operation, given, object(), history());
  return false;
}

void Tracked::report_damaged_canary(uintptr_t damage,
                                    const std::optional<report::Object>& suspect) const {
  if (!is_excused) report::survivable::damaged_canary(damage, object(), history(), suspect);
}

void Tracked::report_double_free() const {
  report::survivable::bad_pointer(Operation::kFree, address, object(), history());
}

bool Tracked::handle_fault(const Access& access, Extent pages) const {
  // Its address may have been handed out again since the fault.
  if (life == Life::kLive)
    return can_go_on_from(access) &&
           (access.is_write ? os::is_writable(access.address) : os::is_readable(access.address));
  if (!can_go_on_from(access) || !lift_guard(pages))
    report::use_after_free(access, object(), history());
  report::survivable::use_after_free(access, object(), history());
  return true;
}

void Tracked::handle_overflow(const Access& access, Extent pages) const {
  if (!can_go_on_from(access) || !lift_guard(pages))
    report::guard_page_access(access, object(), history());
  if (is_excused) return;
  // The writes have passed through its canary.
  if (access.is_write) tracker->excuse(*this);
  report::survivable::guard_page_access(access, object(), history());
}

bool is_stuck(os::Lock& lock) {
  constexpr unsigned kPatienceMilliseconds = 2000;
  for (unsigned waited = 0; !lock.try_lock(); ++waited) {
    if (waited == kPatienceMilliseconds) return true;
    os::sleep_a_millisecond();
  }
  lock.unlock();
  return false;
}

}  // namespace cling::guard
