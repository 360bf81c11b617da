// This program is linked with holes between its segments, which the loader reports one at a time.

#include "site/imports.h"

#include <gtest/gtest.h>

#include <cstring>

#include "os/extent.h"

namespace cling::site {
namespace {

// A stub of the procedure linkage table jumps through its slot.
uintptr_t slot_of(const char* stub) {
  const char* jump = static_cast<const char*>(memmem(stub, 16, "\xff\x25", 2));
  int32_t displacement = 0;
  std::memcpy(&displacement, jump + 2, sizeof displacement);
  return address_of(jump + 6) + displacement;
}

TEST(Imports, UnboundOnesAreKnownInAProgramWithHoles) {
  const char* copies = nullptr;
  const char* compares = nullptr;
  asm("lea __strncpy_chk@PLT(%%rip), %0; lea strverscmp@PLT(%%rip), %1"
      : "=r"(copies), "=r"(compares));
  EXPECT_TRUE(import_returns_first_argument(slot_of(copies)));
  EXPECT_FALSE(import_returns_first_argument(slot_of(compares)));
}

}  // namespace
}  // namespace cling::site
