#include "site/call_marks.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace cling::site {

uintptr_t record_of_mark(CodeReader& code, uintptr_t address) {
  // `nopl displacement(%rip)`, which no assembler pads with.
  constexpr std::array<uint8_t, 3> kOpcode{0x0f, 0x1f, 0x05};
  constexpr size_t kLength = kOpcode.size() + sizeof(int32_t);
  const std::span<const uint8_t> bytes = code.bytes_from(address, kLength);
  if (bytes.size() < kLength || !std::equal(kOpcode.begin(), kOpcode.end(), bytes.begin()))
    return 0;
  int32_t displacement = 0;
  std::memcpy(&displacement, &bytes[kOpcode.size()], sizeof displacement);
  return address + kLength + displacement;
}

}  // namespace cling::site
