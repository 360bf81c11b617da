// GCC calls this for std::popcount, since the first x86-64 processors have no such instruction. A
// copy of our own keeps the compiler's runtime, which may lack CET's marks, out of the library.

#include <cstdint>

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" int __popcountdi2(uint64_t bits) {
  // The counts of each two bits, then of each four, then of each byte, and last their sum.
  bits -= (bits >> 1) & 0x5555'5555'5555'5555;
  bits = (bits & 0x3333'3333'3333'3333) + ((bits >> 2) & 0x3333'3333'3333'3333);
  bits = (bits + (bits >> 4)) & 0x0f0f'0f0f'0f0f'0f0f;
  return static_cast<int>((bits * 0x0101'0101'0101'0101) >> 56);
}
