#pragma once

#include <cstddef>

namespace cling {

// glibc's struct mallinfo and struct mallinfo2, which not all headers have.
struct GlibcInfo {
  int arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks, keepcost;
};
struct GlibcInfo2 {
  size_t arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks, keepcost;
};

// What malloc_stats, mallinfo and mallinfo2 do, under names that nothing can replace.
void print_statistics();
GlibcInfo glibc_info();
GlibcInfo2 glibc_info2();

// For stats= and profile=, and only for the runtime that serves malloc: a second copy in the
// process would overwrite its profile with an empty one.
void write_statistics_at_exit();

}  // namespace cling
