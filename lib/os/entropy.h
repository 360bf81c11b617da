#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace cling::os {

// Fills at most 256 bytes from the kernel's generator, without waiting. False if it refuses.
[[nodiscard]] bool read_entropy(std::span<std::byte> bytes);

// The random bytes that every process starts with. libc makes its stack canary from them.
std::array<uint32_t, 4> entropy_from_exec();

}  // namespace cling::os
