#pragma once

namespace cling::hardened {

// From now on, guard blocks stand at random before new buckets: guard_percent of all blocks.
void start_gaps();

}  // namespace cling::hardened
