// What the files behind scan/threads.h share.
#pragma once

#include <ucontext.h>

#include <cstddef>
#include <cstdint>

#include "os/extent.h"
#include "os/parking.h"
#include "support/callback.h"

namespace cling::scan {

// A thread that waits in our handler has `context`, and any other has `parked`.
struct Stopped {
  const ucontext_t* context;
  const os::Parked* parked;
  uintptr_t identity;
  // Empty if it is not known, as for the first thread.
  Extent stack;
  // Empty unless it is ours.
  Extent signal_stack;
};

void for_each_stopped_thread(Callback<void(const Stopped&)> visit);

// For the calling thread.
Extent stack_unless_first();

// Brings parked threads into our handler, if a signal does them no harm, until it has `wanted`.
void gather_in_handler(size_t wanted);

// For the handler. Returns when the stop of that round ends, and takes shared jobs until then.
void wait_and_help(uint32_t round);
// For the end of a stop, once os::stop_round has changed.
void dismiss_helpers();

}  // namespace cling::scan
