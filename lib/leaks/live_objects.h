// What the program has allocated and not freed, in any mode. None of it takes a lock.
#pragma once

#include <optional>

#include "guard/stored_stacks.h"
#include "modes/mode.h"
#include "support/callback.h"

namespace cling::leaks {

// These two need the other threads stopped.

// An object at a one-time address comes with no site. Only detect gives a stack.
void for_each_live_object(Mode& mode, Callback<void(const report::Object&, guard::StackId)> visit);

// The addresses that objects may have, whether they do or not.
void for_each_heap_area(Callback<void(Extent)> visit);

// The size that the object in a slot was allocated with, where the heap happens to know it.
std::optional<size_t> size_asked_for(uintptr_t address);

}  // namespace cling::leaks
