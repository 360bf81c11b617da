// Finds the pages that retention wants back, in whichever heap or part of the commons they are.
// There is no background thread: slow paths call these, with no lock of the heap held.
#pragma once

namespace cling::heap::reclaim {

// Makes room for what the heap has grown by, and keeps hot buckets within their bound.
void heed_alarm();

// The same, and about once a second gives back the pages that nobody has needed.
void tick();

// Gives back every page that it can. True if there were any.
bool trim();

}  // namespace cling::heap::reclaim
