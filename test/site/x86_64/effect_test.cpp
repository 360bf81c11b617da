// The short cut must never differ from Zydis.

#include "site/x86_64/instructions.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>

namespace cling::site {
namespace {

using Code = std::array<uint8_t, ZYDIS_MAX_INSTRUCTION_LENGTH>;

TEST(Effect, ShortCutAgreesWithZydisOnEveryPrefixOpcodeAndModRm) {
  std::mt19937 random(1);
  CodeReader reader;
  Decoder decoder(reader);
  Code code{};
  size_t answered = 0;
  const auto compare = [&](const std::vector<uint8_t>& start) {
    // Zeroes and stack addresses have rules of their own.
    for (uint8_t& byte : code)
      byte = std::array<uint8_t, 3>{0, 0x24, uint8_t(random())}[random() % 3];
    std::ranges::copy(start, code.begin());
    const std::optional<Effect> effect = common_effect(code);
    if (!effect) return true;
    ++answered;
    return decoder.decode(address_of(code.data())) && decoded_effect(decoder) == *effect;
  };

  EXPECT_TRUE(compare({0xf3, 0x0f, 0x1e, 0xfa}));
  std::vector<std::vector<uint8_t>> prefixes{{}, {0x66}, {0x66, 0x41}, {0x66, 0x48}, {0x64, 0x48}};
  for (uint8_t rex = 0x40; rex <= 0x4f; ++rex) prefixes.push_back({rex});
  prefixes.insert(prefixes.end(), {{0x66, 0x4f},
                                   {0x66, 0xf3},
                                   {0x48, 0xf3},
                                   {0x48, 0x66, 0x2e},
                                   {0xf3},
                                   {0xf3, 0x47},
                                   {0xf3, 0x48},
                                   {0x66, 0x2e}});
  // Padding, up to one prefix more than an instruction has room for.
  for (std::vector<uint8_t> nop{0x2e, 0x0f, 0x1f, 0x84}; nop.size() <= 11;
       nop.insert(nop.begin(), 0x66))
    EXPECT_TRUE(compare(nop));
  for (const std::vector<uint8_t>& prefix : prefixes) {
    for (unsigned opcode = 0; opcode < 0x200; ++opcode) {
      std::vector<uint8_t> start = prefix;
      if (opcode >= 0x100) start.push_back(0x0f);
      start.push_back(opcode);
      start.push_back(0);
      for (unsigned modrm = 0; modrm < 0x100; ++modrm) {
        start.back() = modrm;
        const bool has_sib = modrm % 8 == 4;
        for (int repeat = 0; repeat < (has_sib ? 8 : 1); ++repeat)
          ASSERT_TRUE(compare(start)) << testing::PrintToString(code);
      }
    }
  }
  EXPECT_GT(answered, 500'000U);
}

}  // namespace
}  // namespace cling::site
