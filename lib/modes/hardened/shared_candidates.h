// What candidates.h is to a bin, for a pool of the commons. Any thread may use it, with no lock.
#pragma once

#include "heap/size_class.h"
#include "support/callback.h"
#include "support/random.h"

namespace cling::hardened {

// Puts `fresh` among the pool's candidates and gives any one of those. `take` gives one more that
// is no smaller. Either gives null if memory is exhausted.
void* choose_shared(heap::BinKey key, size_t slot_size, void* fresh, Random& random,
                    Callback<void*()> take);

}  // namespace cling::hardened
