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

std::optional<uintptr_t> first_damaged(Extent canary);
std::optional<uintptr_t> last_damaged(Extent canary);

// libc's memcmp is slow for a few bytes just before a page that is absent.
inline bool is_canary_intact(Extent bytes) {
  constexpr uint64_t kWord = UINT64_MAX / UINT8_MAX * kCanaryByte;
  const auto damage_at = [](uintptr_t address) {
    uint64_t word = 0;
    std::memcpy(&word, pointer_to(address), sizeof word);
    return word ^ kWord;
  };
  if (bytes.end < bytes.begin + sizeof kWord) return !first_damaged(bytes);
  uint64_t damage = damage_at(bytes.end - sizeof kWord);
  for (uintptr_t at = bytes.begin; at < bytes.end - sizeof kWord; at += sizeof kWord)
    damage |= damage_at(at);
  return damage == 0;
}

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
