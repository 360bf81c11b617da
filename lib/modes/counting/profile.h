// The pool table as JSON. docs/capture.md specifies the format.
#pragma once

#include <string_view>

namespace cling::counting {

// Notes what the program may change or lose later: its path and its folder.
void remember_origin();

// `%p` in the path is the process ID and `%%` a percent sign. A relative path starts at the
// working directory, or at the one that the program started in. Returns 0 or an error number.
enum class RelativeTo : bool { kWorkingDirectory, kOrigin };
int write_profile(std::string_view path, RelativeTo base, bool is_process_malloc);

}  // namespace cling::counting
