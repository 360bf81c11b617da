#include "modes/retiring_mode.h"

#include "scan/scanner.h"

namespace cling {
namespace {

// A thread adds to the shared count this much at a time, in advance, so that none is lost when
// it exits.
constexpr size_t kInstalment = 16 * kKiB;

}  // namespace

void RetiringMode::start(size_t threshold) {
  scan::prepare();
  heap::fast_padding = kPadding;
  threshold_ = threshold;
}

void* RetiringMode::allocate(const Request& request) {
  Request padded = request;
  padded.size += kPadding;
  return collect_on_failure(request.size, [&] { return heap::allocate(padded); });
}

heap::Census RetiringMode::census() {
  heap::Census census = scan::RetiredSet::census();
  census.live_bytes -= census.live_objects * kPadding;
  return census;
}

void RetiringMode::pay(size_t weight) {
  const size_t freed = freed_ += weight - prepaid_bytes_ + kInstalment;
  prepaid_bytes_ = kInstalment;
  if (freed < threshold_) return;
  // While another thread reclaims, this one goes on, unless the frees are outrunning the sweep.
  if (!scan::lock().try_lock()) {
    if (freed < 2 * threshold_) return;
    scan::lock().lock();
  }
  if (freed_ >= threshold_) reclaim();
  scan::lock().unlock();
}

}  // namespace cling
