// The AAPCS64 convention: see site/registers.h.
#pragma once

#include <array>
#include <cstdint>

namespace cling::site {

// x0 to x30, the stack pointer, and v0 to v31.
using RegisterSet = uint64_t;
inline constexpr unsigned kFirstVector = 32;

constexpr RegisterSet x(unsigned number) { return RegisterSet{1} << number; }

inline constexpr RegisterSet kStackPointer = x(31);
// Clang keeps the stack pointer in x19 if a frame is both realigned and of variable size.
inline constexpr auto kFramePointers = std::array{x(29), x(19)};
// x19 to x29, and the lower halves of v8 to v15.
inline constexpr RegisterSet kCalleeSaved = (x(30) - x(19)) | RegisterSet{0xff00} << kFirstVector;
inline constexpr auto kArgumentRegisters =
    std::array{x(0), x(1), x(2), x(3), x(4), x(5), x(6) | x(7)};
inline constexpr RegisterSet kResult = x(0);
inline constexpr RegisterSet kResults = x(0) | x(1);
// The first is for a constructor or an explicit parameter, and the second for a large structure.
inline constexpr auto kResultAddresses = std::array{x(0), x(8)};
inline constexpr RegisterSet kLinkRegister = x(30);
inline constexpr int32_t kPushedByCall = 0;

}  // namespace cling::site
