// Unless it is optimised away, std::string_view refers to this function of libstdc++, which the
// runtime must not need. The link makes the definition local, so a program never sees it.

#include <string_view>

#include "os/process.h"

#ifdef __GLIBCXX__
// NOLINTNEXTLINE(bugprone-std-namespace-modification)
void std::__throw_out_of_range_fmt(const char* /*format*/, ...) { cling::os::abort(); }
#endif
