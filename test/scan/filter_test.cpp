#include "scan/filter.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

#include "os/processor.h"

namespace cling {
namespace {

class Filter : public testing::TestWithParam<os::Vectors> {
 protected:
  void SetUp() override {
    if (GetParam() > os::widest_vectors()) GTEST_SKIP() << "this processor lacks the instructions";
    filter.use(GetParam());
  }

  // Fills the filter with extents of every size within `span`, and returns words in and near them.
  std::vector<uintptr_t> fill(size_t span, unsigned granule_bits) {
    const uintptr_t base = 0x3e'0000'0000 + (random() % kMiB << granule_bits);
    std::vector<uintptr_t> words = {0, 1, UINTPTR_MAX, base | uintptr_t{1} << 63};
    extents.clear();
    for (size_t count = random() % 60; count > 0; --count) {
      const Extent extent =
          Extent::at(base + random() % span, 1 + random() % (span >> (3 + random() % 20)));
      extents.push_back(extent.outer(size_t{1} << granule_bits));
      filter.add(extents.back());
      const auto [begin, end] = extents.back();
      words.insert(words.end(), {begin - 1, begin, end - 1, end, begin + random() % (end - begin),
                                 base + random() % span, random()});
    }
    std::ranges::shuffle(words, random);
    return words;
  }

  std::vector<uintptr_t> expected(std::vector<uintptr_t> words) const {
    for (uintptr_t& word : words) word = os::address_in(word);
    std::erase_if(words, [&](uintptr_t word) {
      return std::ranges::none_of(extents, [=](Extent extent) { return extent.contains(word); });
    });
    std::ranges::sort(words);
    return words;
  }

  std::vector<uintptr_t> found(const std::vector<uintptr_t>& words) const {
    std::vector<uintptr_t> result;
    filter.search(words, [&](uintptr_t word) { result.push_back(word); });
    std::ranges::sort(result);
    return result;
  }

  scan::Filter filter;
  std::vector<Extent> extents;
  std::mt19937_64 random{8};
};

TEST_P(Filter, FindsExactlyWhatWasAdded) {
  for (int round = 0; round < 300; ++round) {
    const unsigned granule_bits = round % 2 == 0 ? 4 : 12;
    const size_t span = 4 * kMiB << granule_bits;
    ASSERT_TRUE(filter.reset(span, granule_bits));
    const std::vector<uintptr_t> words = fill(span, granule_bits);
    ASSERT_EQ(found(words), expected(words)) << "round " << round;
  }
}

TEST_P(Filter, MissesNothingWhenItsTableWraps) {
  for (int round = 0; round < 100; ++round) {
    ASSERT_TRUE(filter.reset(0, 4));
    const std::vector<uintptr_t> words = fill(4096 * kMiB, 4);
    ASSERT_TRUE(std::ranges::includes(found(words), expected(words))) << "round " << round;
  }
}

constexpr std::array kNames{"Scalar", "Avx2", "Avx512"};
INSTANTIATE_TEST_SUITE_P(, Filter, testing::Values(os::Vectors{0}, os::Vectors{1}, os::Vectors{2}),
                         [](const auto& test) { return kNames[test.index]; });

}  // namespace
}  // namespace cling
