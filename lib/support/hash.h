#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace cling {

// Not for input that an attacker chooses.
constexpr uint64_t hash_step(uint64_t hash, uint64_t word) {
  const uint64_t product = (hash ^ word) * 0x9e3779b97f4a7c15U;
  return product ^ (product >> 29);
}

inline uint64_t hash_bytes(std::span<const std::byte> bytes, uint64_t hash = 1) {
  for (const std::byte byte : bytes) hash = hash_step(hash, static_cast<uint64_t>(byte));
  return hash;
}

}  // namespace cling
