// The bytes that fill the slack around an object, and those that fill a new one.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>

#include "os/extent.h"

namespace cling::guard {

// No ASCII or UTF-8 text has it, so a string without an end runs on.
inline constexpr uint8_t kCanaryByte = 0xfb;
// Eight of them are no address on any processor, whether or not it ignores the top byte. They are
// aligned, since a misaligned access or jump may raise SIGBUS first.
inline constexpr uint8_t kUninitialisedByte = 0xb0;

inline void paint_canary(Extent bytes) {
  std::memset(pointer_to(bytes.begin), kCanaryByte, bytes.size());
}

// If the first byte is right and each equals the next, all are.
inline bool is_canary_intact(Extent bytes) {
  const auto* first = pointer_to<const uint8_t>(bytes.begin);
  return bytes.empty() ||
         (*first == kCanaryByte && std::memcmp(first, first + 1, bytes.size() - 1) == 0);
}

std::optional<uintptr_t> first_damaged(Extent canary);
std::optional<uintptr_t> last_damaged(Extent canary);

// Of a big object it fills only the start and the last page, so that the rest takes no memory.
void fill_uninitialised(Extent bytes);

// Whether `word` is what a pointer in such memory holds, give or take an offset.
constexpr bool is_uninitialised(uintptr_t word) {
  constexpr uintptr_t kPattern = UINTPTR_MAX / UINT8_MAX * kUninitialisedByte;
  constexpr uintptr_t kFarthest = uintptr_t{1} << 32;
  // The kernel may have changed the top byte of a fault's address.
  return (word - kPattern + kFarthest) << 8 < 2 * kFarthest << 8;
}

}  // namespace cling::guard
