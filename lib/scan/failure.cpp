#include "scan/failure.h"

#include <string_view>
#include <utility>

#include "report/report.h"
#include "scan/threads.h"

namespace cling::scan {
namespace {

using enum Health::ScanFailure;

// One failure may be for a thread that was slow to stop, and costs only some memory for a while.
constexpr uint64_t kFailuresToWarn = 2;

constinit bool has_warned = false;

std::string_view text_of(Health::ScanFailure failure) {
  switch (failure) {
    case kThreads:
      return reason_for_failed_stop();
    case kMappings:
      return "/proc is missing or is not of this process, or no descriptor is free";
    case kUnreadable:
      return "some of the process's memory cannot be read";
    case kTooSparse:
      return "a large mapping has used pages, and the sandbox hides which they are";
    case kNone:
      break;
  }
  return "";
}

}  // namespace

void record_end(Health::ScanFailure failure) {
  health.scans = health.scans + 1;
  health.consecutive_failed_scans = failure == kNone ? 0 : health.consecutive_failed_scans + 1;
  if (failure == kNone) return;
  health.failed_scans = health.failed_scans + 1;
  health.scan_failure = failure;
  if (health.consecutive_failed_scans < kFailuresToWarn || std::exchange(has_warned, true)) return;
  report::warn([&](Text& out) {
    out << "cannot scan for pointers: " << text_of(failure)
        << ". Freed addresses stay out of use until a scan succeeds.";
  });
}

}  // namespace cling::scan
