// See os/context.h, which includes this.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace cling::os {

inline constexpr size_t kRedZone = 128;

using PreservedRegisters = std::array<uintptr_t, 6>;

[[gnu::always_inline]] inline void save_preserved_registers(PreservedRegisters& registers) {
  asm volatile(
      "mov %%rbx, 0(%0); mov %%rbp, 8(%0); mov %%r12, 16(%0);"
      "mov %%r13, 24(%0); mov %%r14, 32(%0); mov %%r15, 40(%0)"
      :
      : "a"(registers.data())
      : "memory");
}

[[gnu::always_inline]] inline uintptr_t stack_pointer() {
  uintptr_t value = 0;
  asm volatile("mov %%rsp, %0" : "=r"(value));
  return value;
}

struct TagsIgnored {
  TagsIgnored() {}  // NOLINT(modernize-use-equals-default): a trivial one would count as unused.
};

enum class Vectors : uint8_t { kNone, kAvx2, kAvx512 };

}  // namespace cling::os
