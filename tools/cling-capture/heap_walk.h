#pragma once

#include "ledger.h"
#include "memory.h"
#include "runtime.h"

namespace cling::capture {

// Counts every bucket. The heap's pages that no bucket has count as retained.
void walk_heap(Memory& memory, const Runtime& runtime, Ledger& ledger);

void walk_meta_heap(Memory& memory, const Runtime& runtime, Ledger& ledger);

}  // namespace cling::capture
