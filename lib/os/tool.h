// Runs another program and takes its output, unseen by this one: no SIGCHLD comes, wait() finds no
// child, and no descriptor is used. It works in a signal handler.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace cling::os {

// What the tool wrote to its standard output, stored in `buffer`. It is cut short if the tool takes
// too long or says too much. The tool gets no environment. `arguments` ends with null.
std::string_view run_tool(const char* path, const char* const* arguments, std::span<char> buffer);

bool is_executable_file(const char* path);

// It changes when a seccomp filter is added, which may kill for starting a process.
uint64_t sandbox_state();

}  // namespace cling::os
