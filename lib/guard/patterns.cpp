#include "guard/patterns.h"

#include "os/pages.h"

namespace cling::guard {
namespace {

constexpr size_t kMostFilled = 64 * kKiB;

bool is_damaged(uintptr_t address) { return *pointer_to<const uint8_t>(address) != kCanaryByte; }

void fill(Extent bytes) { std::memset(pointer_to(bytes.begin), kUninitialisedByte, bytes.size()); }

}  // namespace

std::optional<uintptr_t> first_damaged(Extent canary) {
  for (uintptr_t at = canary.begin; at < canary.end; ++at)
    if (is_damaged(at)) return at;
  return std::nullopt;
}

std::optional<uintptr_t> last_damaged(Extent canary) {
  for (uintptr_t at = canary.end; at > canary.begin; --at)
    if (is_damaged(at - 1)) return at - 1;
  return std::nullopt;
}

void fill_uninitialised(Extent bytes) {
  constexpr size_t kWorthOneCall = 16 * kKiB;
  const Extent start = bytes.within(Extent::at(bytes.begin, kMostFilled));
  if (start.size() >= kWorthOneCall) os::populate(start.outer(os::page_size()));
  fill(start);
  if (start != bytes) fill(bytes.within({align_down(bytes.end - 1, os::page_size()), bytes.end}));
}

}  // namespace cling::guard
