#pragma once

#include <span>

namespace cling::os {

// Reads a file or a pipe until it ends or `buffer` is full. Returns the count of bytes, or the
// negated error number.
long read_file(const char* path, std::span<char> buffer);

}  // namespace cling::os
