// What has been learned about each return address, whichever chain it is part of.
#pragma once

#include <span>

#include "os/extent.h"
#include "os/lock.h"
#include "site/code.h"

namespace cling::site {

// Guards all changes in this folder. It comes before every lock of the heap.
extern constinit os::Lock site_lock;

// These read the code the first time, outside the lock, and remember the answer.
FrameRule frame_rule_of(CodeReader& code, uintptr_t return_address);
bool is_returning(CodeReader& code, uintptr_t return_address);
ArgumentFlow argument_flow_of(CodeReader& code, uintptr_t return_address);
// Zero if a register names it.
uintptr_t callee_of(CodeReader& code, uintptr_t return_address);

// Takes the steps from `frame` whose rules are known and that stay within `readable`, and stores
// the return address before each, as far as `buffer` goes. Returns how many.
size_t take_known_steps(Frame& frame, Extent readable, std::span<uintptr_t> buffer);

// Under the site lock.
void forget_facts(Extent code);

}  // namespace cling::site
