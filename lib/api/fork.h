#pragma once

namespace cling {

// Has every fork leave the child a heap that works. Call it once, as the runtime starts.
void register_fork_handlers();

}  // namespace cling
