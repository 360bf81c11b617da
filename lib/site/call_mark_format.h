// What the Clang plugin says about a call that the runtime knows only by its return address. This
// is part of the compiler ABI: see api/compiler_abi.h.
//
// The mark lies in the straight code after the call, does nothing, and names a record:
//
//   x86-64   nopl record(%rip)
//   aarch64  adrp xzr, record
//            .reloc ., R_AARCH64_ADD_ABS_LO12_NC, record
//            movz xzr, #0
//
// That relocation puts the low 12 bits of the address in bits 10 to 21 of the `movz`. Every linker
// knows it, and none relaxes the pair.
//
// The record is the magic, one byte of flags, and a type's name, which may be empty and ends with a
// zero.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace cling::site {

inline constexpr std::string_view kMarkMagic = "\177cling1";
// The name of a nested template can run to many kilobytes.
inline constexpr size_t kLongestName = 200;

// Always set, since the linker takes a zero for the record's end.
inline constexpr uint8_t kIsMark = 1U << 0;
// The names at this call's callers do not apply.
inline constexpr uint8_t kSettlesName = 1U << 1;
// The function hands the memory on, so its frame never ends a chain, even if the size is constant.
inline constexpr uint8_t kInWrapper = 1U << 2;
// Without the plugin the call would be a jump, and the function would have no frame at all.
inline constexpr uint8_t kStandsForJump = 1U << 3;

}  // namespace cling::site
