#include <gtest/gtest.h>

#include <cerrno>

#include "written.h"

namespace cling {
namespace {

TEST(Text, FormatsNumbersAtTheirExtremes) {
  EXPECT_EQ(written_by([](Text& out) { out << 0U << ' ' << UINT64_MAX << ' ' << uint8_t{65}; }),
            "0 18446744073709551615 65");
  EXPECT_EQ(written_by([](Text& out) { out << Hex{0} << ' ' << Hex{UINT64_MAX}; }),
            "0x0 0xffffffffffffffff");
}

TEST(Text, LosesNothingAtTheEndOfItsBuffer) {
  for (const size_t length : {0, 511, 512, 513, 5000}) {
    const std::string text(length, 'x');
    EXPECT_EQ(written_by([&](Text& out) { out << text << 123U; }), text + "123");
  }
}

TEST(Text, ReportsAFailedWriteAndLeavesErrnoAlone) {
  Text out(-1);
  errno = 0;
  out << std::string(1000, 'x');
  EXPECT_EQ(out.flush(), EBADF);
  EXPECT_EQ(out.flush(), EBADF);
  EXPECT_EQ(errno, 0);
}

}  // namespace
}  // namespace cling
