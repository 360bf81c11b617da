// The heap's invariants, checked as a whole. Only a build with assertions calls this.
#pragma once

namespace cling::heap {

// Stops the process at the first one that does not hold. Other threads may go on running. Call it
// with no lock held.
void validate();

}  // namespace cling::heap
