// The calling thread's IDs and name, for a report. A sandbox may kill for the calls that ask for
// them, so there are three ways.
#pragma once

#include <array>
#include <optional>

namespace cling::os {

struct Identity {
  unsigned process;
  unsigned thread;
  // Ends with a NUL. Empty if it is not known.
  std::array<char, 16> name;
};

// With openat, read and close.
std::optional<Identity> identity_from_proc();
// With getpid, gettid and prctl.
Identity identity_from_calls();
// With no call, and so with no name. A child that no fork handler has seen may get its parent's.
Identity identity_on_record();

// Puts the calling thread's ID on record as the process's: at start-up, and in the child of a fork.
void record_process();

}  // namespace cling::os
