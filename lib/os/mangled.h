// For a pointer to code that changes after start-up, where it cannot be sealed. It is kept mixed
// with a sealed secret, so whoever overwrites it without knowing that cannot choose where it leads.
#pragma once

#include <atomic>
#include <bit>
#include <cstdint>

namespace cling::os {

// Set first of all at start-up, before anything is mangled.
extern constinit uint64_t mangling_secret;

// Each is the other's inverse. The multiplication keeps a partial overwrite from giving a nearby
// address.
inline uint64_t mangle(uint64_t word) { return (word * 0xf1de83e19937733dU) ^ mangling_secret; }
inline uint64_t unmangle(uint64_t stored) {
  return (stored ^ mangling_secret) * 0x9e3779b97f4a7c15U;
}
static_assert(0xf1de83e19937733dU * 0x9e3779b97f4a7c15U == 1);

// An atomic word, which is a pointer to code or holds one. Zero bytes stand for zero.
template <class T>
class Mangled {
 public:
  T load() const { return value_of(stored_); }
  void store(T value) { stored_ = stored_for(value); }

  // Stores `value` if this is still zero, and gives what it holds then.
  T store_if_unset(T value) {
    uint64_t found = 0;
    return stored_.compare_exchange_strong(found, stored_for(value)) ? value : value_of(found);
  }

 private:
  static uint64_t stored_for(T value) {
    const auto word = std::bit_cast<uint64_t>(value);
    return word == 0 ? 0 : mangle(word);
  }
  static T value_of(uint64_t stored) {
    return std::bit_cast<T>(stored == 0 ? 0 : unmangle(stored));
  }

  std::atomic<uint64_t> stored_ = 0;
};

}  // namespace cling::os
