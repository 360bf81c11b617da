// The System V convention: see site/registers.h.
#pragma once

#include <array>
#include <cstdint>

namespace cling::site {

// General registers have their numbers in the instruction encoding. Sixteen vectors follow.
using RegisterSet = uint32_t;
inline constexpr unsigned kFirstVector = 16;

inline constexpr RegisterSet kRax = 1U << 0;
inline constexpr RegisterSet kRcx = 1U << 1;
inline constexpr RegisterSet kRdx = 1U << 2;
inline constexpr RegisterSet kRsp = 1U << 4;
inline constexpr RegisterSet kRbp = 1U << 5;
inline constexpr RegisterSet kRsi = 1U << 6;
inline constexpr RegisterSet kRdi = 1U << 7;
inline constexpr RegisterSet kR8 = 1U << 8;
inline constexpr RegisterSet kR9 = 1U << 9;

inline constexpr RegisterSet kStackPointer = kRsp;
inline constexpr auto kFramePointers = std::array{kRbp};
inline constexpr RegisterSet kCalleeSaved = 0xf028;  // rbx, rbp, r12 to r15
inline constexpr auto kArgumentRegisters =
    std::array{kRdi, kRsi, kRdx, kRcx, kR8, kR9, RegisterSet{0}};
inline constexpr RegisterSet kResult = kRax;
inline constexpr RegisterSet kResults = kRax | kRdx;
inline constexpr auto kResultAddresses = std::array{kRdi};
inline constexpr RegisterSet kLinkRegister = 0;
inline constexpr int32_t kPushedByCall = 8;

}  // namespace cling::site
