// Which words lie within the filter's bounds is as good as random, so no branch may depend on it.
// Vectors pack those words into a small buffer, rotated to granules, and a second loop looks each
// one up.
#include "scan/x86_64/vector_search.h"

#include <immintrin.h>

#include <algorithm>
#include <array>
#include <bit>

namespace cling::scan {
namespace {

constexpr size_t kLineWords = 8;
constexpr size_t kBatchWords = 128;
// Memory keeps streaming in while the second loop runs.
constexpr size_t kPrefetchBytes = 4096;

using Candidates = std::array<uintptr_t, kBatchWords + kLineWords>;

// For each mask of four words, the halves that bring the chosen words to the front.
alignas(32) constexpr auto kPackings = [] {
  std::array<std::array<uint32_t, 8>, 16> packings{};
  for (uint32_t mask = 0; mask < packings.size(); ++mask) {
    size_t length = 0;
    for (uint32_t half = 0; half < 8; ++half)
      if ((mask >> (half / 2) & 1) != 0) packings[mask][length++] = half;
  }
  return packings;
}();

[[gnu::always_inline]] inline void prefetch_beyond(const uintptr_t* word) {
  __builtin_prefetch(pointer_to(address_of(word) + kPrefetchBytes));
}

[[gnu::always_inline]] inline void look_up(const Filter::View& filter, Words candidates,
                                           Callback<void(uintptr_t)> found) {
#pragma GCC unroll 4
  for (const uintptr_t word : candidates) {
    if (filter.contains(word)) [[unlikely]]
      found(std::rotl(word, static_cast<int>(filter.granule_bits)));
  }
}

size_t batch_length(Words words) {
  return std::min(kBatchWords, align_down(words.size(), kLineWords));
}

[[gnu::target("avx2,bmi2")]] Words search_with_avx2(Filter::View filter, Words words,
                                                    Callback<void(uintptr_t)> found) {
  // AVX2 compares only signed numbers, so both sides are shifted by half the range.
  constexpr uint64_t kSign = uint64_t{1} << 63;
  const __m256i low = _mm256_set1_epi64x(static_cast<int64_t>(filter.bounds.begin ^ kSign));
  const __m256i size = _mm256_set1_epi64x(static_cast<int64_t>(filter.bounds.size() ^ kSign));
  const __m256i right = _mm256_set1_epi64x(filter.granule_bits);
  const __m256i left = _mm256_set1_epi64x(64 - filter.granule_bits);
  Candidates candidates;
  while (const size_t length = batch_length(words)) {
    size_t count = 0;
    for (size_t line = 0; line < length; line += kLineWords) {
      prefetch_beyond(&words[line]);
#pragma GCC unroll 2
      for (size_t index = line; index < line + kLineWords; index += 4) {
        const __m256i four = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(&words[index]));
        const __m256i within = _mm256_cmpgt_epi64(size, _mm256_sub_epi64(four, low));
        const auto mask = static_cast<unsigned>(_mm256_movemask_pd(_mm256_castsi256_pd(within)));
        const __m256i packing =
            _mm256_load_si256(reinterpret_cast<const __m256i*>(&kPackings[mask]));
        const __m256i granules = _mm256_srlv_epi64(four, right) | _mm256_sllv_epi64(four, left);
        _mm256_storeu_si256(reinterpret_cast<__m256i*>(&candidates[count]),
                            _mm256_permutevar8x32_epi32(granules, packing));
        count += std::popcount(mask);
      }
    }
    look_up(filter, {candidates.data(), count}, found);
    words = words.subspan(length);
  }
  return words;
}

[[gnu::target("avx512f,bmi2")]] Words search_with_avx512(Filter::View filter, Words words,
                                                         Callback<void(uintptr_t)> found) {
  const __m512i low = _mm512_set1_epi64(static_cast<int64_t>(filter.bounds.begin));
  const __m512i size = _mm512_set1_epi64(static_cast<int64_t>(filter.bounds.size()));
  const __m512i right = _mm512_set1_epi64(filter.granule_bits);
  Candidates candidates;
  while (const size_t length = batch_length(words)) {
    size_t count = 0;
    for (size_t line = 0; line < length; line += kLineWords) {
      prefetch_beyond(&words[line]);
      const __m512i eight = _mm512_loadu_si512(&words[line]);
      const __mmask8 within = _mm512_cmplt_epu64_mask(_mm512_sub_epi64(eight, low), size);
      const __m512i granules = _mm512_maskz_rorv_epi64(within, eight, right);
      _mm512_storeu_si512(&candidates[count], _mm512_maskz_compress_epi64(within, granules));
      count += std::popcount(static_cast<unsigned>(within));
    }
    look_up(filter, {candidates.data(), count}, found);
    words = words.subspan(length);
  }
  return words;
}

}  // namespace

Words search_with(os::Vectors vectors, Filter::View filter, Words words,
                  Callback<void(uintptr_t)> found) {
  if (vectors == os::Vectors::kAvx512) return search_with_avx512(filter, words, found);
  if (vectors == os::Vectors::kAvx2) return search_with_avx2(filter, words, found);
  return words;
}

}  // namespace cling::scan
