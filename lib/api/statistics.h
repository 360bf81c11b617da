#pragma once

#include <malloc.h>

namespace cling {

// What malloc_stats, mallinfo and mallinfo2 do, under names that nothing can replace.
void print_statistics();
struct mallinfo glibc_info();
struct mallinfo2 glibc_info2();

// The rest is for stats= and profile=, and only for the runtime that serves malloc: a second copy
// in the process would overwrite its profile with an empty one.

// On the main thread, at start-up. It allocates.
void prepare_statistics();

void write_statistics_at_exit();

}  // namespace cling
