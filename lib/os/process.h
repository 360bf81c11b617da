// The process as a whole: its environment, its clock, its output and its end.
#pragma once

#include <cstdint>
#include <ctime>
#include <optional>
#include <span>
#include <string_view>

namespace cling::os {

inline constexpr int kStandardError = 2;

// Works before libc's constructor. Finds nothing in a set-ID or otherwise privileged process.
std::optional<std::string_view> trusted_environment_variable(std::string_view name);

// The path of the running program, perhaps stored in `buffer`; empty without /proc.
std::string_view executable_path(std::span<char> buffer);

// Since 1970.
timespec time_of_day();
// Monotonic.
uint64_t nanoseconds();
// The processor time of the calling thread. It takes a system call.
uint64_t thread_nanoseconds();
// Monotonic, good to a few milliseconds, and no system call.
uint64_t coarse_milliseconds();
// Since 1970.
uint64_t unix_seconds();

// Returns 0, or the number of the error that stopped it.
int write_all(int descriptor, std::string_view text);

// Dies of SIGABRT, after any handler of the program's has had its turn.
[[noreturn]] void abort();

// Ends the process at once, without exit handlers.
[[noreturn]] void exit(int status);

}  // namespace cling::os
