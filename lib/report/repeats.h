// Which errors have been reported, for halt_on_error=0. It takes no lock.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "report/report.h"

namespace cling::report {

// A process reports no more different errors than this.
inline constexpr size_t kMostErrors = 1000;

enum class Novelty : uint8_t { kNew, kRepeat, kFirstPastLimit };

// At start-up, since a signal handler cannot use the meta-heap.
void prepare_for_repeats();

// `stack` is the current one. Errors past the limit count as repeats, but for the first.
Novelty note_error(const Error& error, std::span<const uintptr_t> stack);

}  // namespace cling::report
