// See os/context.h, which includes this.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace cling::os {

inline constexpr size_t kRedZone = 0;

// x19 to x29, and d8 to d15, in which compilers also park integers.
using PreservedRegisters = std::array<uintptr_t, 19>;

[[gnu::always_inline]] inline void save_preserved_registers(PreservedRegisters& registers) {
  register uintptr_t* words asm("x16") = registers.data();
  asm volatile(
      "stp x19, x20, [%0, #0]; stp x21, x22, [%0, #16]; stp x23, x24, [%0, #32];"
      "stp x25, x26, [%0, #48]; stp x27, x28, [%0, #64]; str x29, [%0, #80];"
      "stp d8, d9, [%0, #88]; stp d10, d11, [%0, #104]; stp d12, d13, [%0, #120];"
      "stp d14, d15, [%0, #136]"
      :
      : "r"(words)
      : "memory");
}

[[gnu::always_inline]] inline uintptr_t stack_pointer() {
  uintptr_t value = 0;
  asm volatile("mov %0, sp" : "=r"(value));
  return value;
}

class TagsIgnored {
 public:
  TagsIgnored();
  ~TagsIgnored();
  TagsIgnored(const TagsIgnored&) = delete;
  TagsIgnored& operator=(const TagsIgnored&) = delete;

 private:
  bool were_checked_;
};

enum class Vectors : uint8_t { kNone };

}  // namespace cling::os
