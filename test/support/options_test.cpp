#include "support/options.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "written.h"

namespace cling {
namespace {

struct Parsed {
  Options options;
  bool is_valid = false;
  std::string errors;
};

Parsed parse(std::string_view text) {
  Parsed parsed;
  parsed.errors = written_by(
      [&](Text& out) { parsed.is_valid = parse_options(text, "SOURCE", parsed.options, out); });
  return parsed;
}

std::string profile_of(std::string_view text) { return parse(text).options.profile; }

TEST(Options, NothingSetsNothing) {
  for (const char* text : {"", " ", "::, "}) {
    EXPECT_TRUE(parse(text).is_valid);
    EXPECT_FALSE(parse(text).options.mode);
  }
}

TEST(Options, QuotesHoldSeparatorsAndPathsKeepTheirCase) {
  EXPECT_EQ(profile_of("PROFILE='/A b:c,\"d\"':stats=1"), "/A b:c,\"d\"");
  EXPECT_EQ(profile_of("profile=\"it's\""), "it's");
  EXPECT_EQ(profile_of("profile=/a=b"), "/a=b");
  EXPECT_EQ(profile_of("profile=/longer profile=/x"), "/x");
}

TEST(Options, BlanksMaySurroundTheEqualsSignButDoNotSwallowTheNextPair) {
  EXPECT_EQ(parse("mode = detect").options.mode, ModeName::kDetect);
  EXPECT_TRUE(parse("profile= stats=1").options.stats);
}

TEST(Options, LimitsAreExact) {
  EXPECT_TRUE(parse("guard_percent=50").is_valid);
  EXPECT_FALSE(parse("guard_percent=51").is_valid);
  EXPECT_FALSE(parse("sample=4294967297").is_valid);
  EXPECT_TRUE(parse("profile=" + std::string(PATH_MAX - 1, 'x')).is_valid);
  EXPECT_FALSE(parse("profile=" + std::string(PATH_MAX, 'x')).is_valid);
}

TEST(Options, ErrorNamesItsSourceAndCause) {
  EXPECT_EQ(parse("stats=1:mdoe=x").errors,
            "cling: SOURCE: unknown option 'mdoe'; help=1 lists the options\n");
  EXPECT_EQ(parse("sites=al").errors,
            "cling: SOURCE: bad value 'al' for sites; it takes unwind, caller or none\n");
  EXPECT_EQ(parse("profile='x").errors,
            "cling: SOURCE: the value of profile has no closing quote\n");
}

TEST(Options, AnySpellingOfAnyPairsGivesTheLastValueOfEach) {
  std::mt19937 random(1);
  const auto pick = [&](std::initializer_list<const char*> words) -> std::string {
    return words.begin()[random() % words.size()];
  };
  const auto any_case = [&](std::string word) {
    for (char& letter : word) letter = static_cast<char>(random() % 2 ? toupper(letter) : letter);
    return word;
  };
  for (int round = 0; round < 1000; ++round) {
    Options expected;
    std::string text;
    const auto add = [&](const std::string& name, const std::string& value) {
      const std::string quote = pick({"", "", "'", "\""});
      text += any_case(name) + "=" + quote + any_case(value) + quote + pick({":", ",", " ", ", "});
    };
    for (size_t pairs = random() % 8; pairs > 0; --pairs) {
      switch (random() % 3) {
        case 0:
          expected.mode = static_cast<ModeName>(random() % 5);
          add("mode", std::string(name_of(*expected.mode)));
          break;
        case 1:
          expected.sample = random() % 1'000'000'001;
          add("sample", std::to_string(expected.sample));
          break;
        default:
          expected.zero_on_free = random() % 2 == 1;
          add("zero_on_free", *expected.zero_on_free ? pick({"1", "true", "on", "yes"})
                                                     : pick({"0", "false", "off", "no"}));
      }
    }
    const Parsed parsed = parse(text);
    ASSERT_TRUE(parsed.is_valid) << text << '\n' << parsed.errors;
    ASSERT_EQ(std::tie(parsed.options.mode, parsed.options.sample, parsed.options.zero_on_free),
              std::tie(expected.mode, expected.sample, expected.zero_on_free))
        << text;
  }
}

TEST(Options, AnyTextIsAcceptedInSilenceOrRefusedInOneShortLine) {
  const std::array<std::string, 16> pieces{
      "mode", "profile", "stats", "sample", "=",  "=",  "=",    "1",
      "pool", ":",       " ",     "'",      "\"", "\n", "\xff", std::string(300, 'x')};
  std::mt19937 random(2);
  size_t accepted = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string text;
    for (size_t count = 1 + random() % 6; count > 0; --count) text += pieces[random() % 16];
    const Parsed parsed = parse(text);
    accepted += parsed.is_valid ? 1 : 0;
    ASSERT_EQ(std::ranges::count(parsed.errors, '\n'), parsed.is_valid ? 0 : 1) << text;
    ASSERT_LT(parsed.errors.size(), 256U);
  }
  EXPECT_GT(accepted, 50U);
}

}  // namespace
}  // namespace cling
