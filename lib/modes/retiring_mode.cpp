#include "modes/retiring_mode.h"

#include "heap/page_bank.h"
#include "scan/scanner.h"

namespace cling {
namespace {

// A thread adds to the shared count this much at a time, in advance, so that none is lost when
// it exits.
constexpr size_t kInstalment = 16 * kKiB;

constinit std::optional<scan::Pace> the_pace;

}  // namespace

scan::Pace& RetiringMode::pace() {
  return *the_pace;
}  // NOLINT(bugprone-unchecked-optional-access)

void RetiringMode::start(size_t smallest_threshold) {
  the_pace.emplace(smallest_threshold, kLargestBackOff);
  scan::prepare();
  heap::fast_padding = kPadding;
}

void* RetiringMode::allocate(const Request& request) {
  Request padded = request;
  padded.size += kPadding;
  return collect_on_failure(request.size, request.alignment,
                            [&] { return heap::page_bank::allocate(padded); });
}

heap::Census RetiringMode::census(heap::Effort effort) {
  heap::Census census = heap::take_census(effort, [](heap::Bucket& bucket, heap::Census& its) {
    scan::RetiredSet::correct(bucket, its);
  });
  census.live_bytes -= census.live_objects * kPadding;
  return census;
}

void RetiringMode::pay(size_t weight) {
  const size_t due = weight - std::exchange(prepaid_bytes_, kInstalment) + kInstalment;
  const scan::Urgency urgency = scan::urgency();
  bool has_helped = false;
  pace().add(due, urgency != scan::Urgency::kNone, [&] {
    has_helped = true;
    if (scan::urgency() != scan::Urgency::kNone)
      go_on_scanning(due);
    else if (pace().freed() >= pace().threshold())
      reclaim();
  });
  // One thread reads at a time. The others hold back a little, or it would never catch up.
  if (urgency == scan::Urgency::kHigh && !has_helped) os::sleep_a_millisecond();
}

}  // namespace cling
