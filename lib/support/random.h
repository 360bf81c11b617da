#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace cling {

// Unpredictable numbers for one thread at a time: ChaCha with 8 rounds. Heap addresses show a
// program's users many outputs, from which the state of a simpler generator could be worked out.
class Random {
 public:
  using Key = std::array<uint32_t, 8>;

  constexpr Random() = default;
  constexpr explicit Random(const Key& key) : key_(key) {}

  // Takes a new key from the kernel. Where getrandom is refused, the key is derived from the old
  // one, the bytes that the kernel gave the process at exec, and the processor's cycle counter.
  void seed();

  // T is an unsigned integer.
  template <class T>
  [[gnu::always_inline]] T next() {
    if (unread_ < sizeof(T)) [[unlikely]]
      refill();
    unread_ -= sizeof(T);
    T value;
    std::memcpy(&value, reinterpret_cast<const std::byte*>(block_.data()) + unread_, sizeof(T));
    return value;
  }

  // From 0 to `bound` - 1. The chances of two values differ by at most 1 in 65,536.
  [[gnu::always_inline]] uint32_t below(uint16_t bound) {
    return uint32_t{next<uint16_t>()} * bound >> 16;
  }

 private:
  void refill();

  // The first bytes of `block_` are still to be used.
  size_t unread_ = 0;
  std::array<uint32_t, 16> block_{};
  Key key_{};
  uint64_t counter_ = 0;
};

// A secret of this process, which is another for each `number` and gives away none of the rest. It
// takes no system call, and a forked child has the same.
uint64_t secret_from_exec(uint64_t number);

}  // namespace cling
