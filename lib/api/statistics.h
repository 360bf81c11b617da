// What stats= and profile= write at exit. Both are only for the runtime that serves malloc: a
// second copy in the process would overwrite its profile with an empty one.
#pragma once

namespace cling {

// On the main thread, at start-up. It allocates.
void prepare_statistics();

void write_statistics_at_exit();

}  // namespace cling
