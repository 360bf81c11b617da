// Picks out the words whose upper half is that of some heap address, with no branch on the data.
#pragma once

#include <emmintrin.h>

#include <cstdint>

#include "heap/block_map.h"
#include "modes/refcount/barrier.h"

namespace cling::refcount {

// NOLINTBEGIN(portability-simd-intrinsics)
class PointerSearch {
 public:
  // One bit for each word of a card.
  [[gnu::always_inline]] uint32_t find_in_card(const uintptr_t* words) const {
    const auto* pairs = reinterpret_cast<const __m128i*>(words);
    const auto four_from = [&](size_t pair) {
      return are_inside(_mm_castps_si128(_mm_shuffle_ps(_mm_castsi128_ps(pairs[pair]),
                                                        _mm_castsi128_ps(pairs[pair + 1]),
                                                        _MM_SHUFFLE(3, 1, 3, 1))));
    };
    static_assert(kCardSize == 8 * sizeof(__m128i));
    return static_cast<uint32_t>(_mm_movemask_epi8(_mm_packs_epi16(
        _mm_packs_epi32(four_from(0), four_from(2)), _mm_packs_epi32(four_from(4), four_from(6)))));
  }

  // Sets them to null. `pairs` is aligned to 16 bytes.
  [[gnu::always_inline]] void clear(Extent pairs) const {
    for (uintptr_t at = pairs.begin; at < pairs.end; at += sizeof(__m128i)) {
      __m128i& pair = *pointer_to<__m128i>(at);
      pair = _mm_andnot_si128(are_inside(_mm_shuffle_epi32(pair, _MM_SHUFFLE(3, 3, 1, 1))), pair);
    }
  }

 private:
  [[gnu::always_inline]] __m128i are_inside(__m128i halves) const {
    return _mm_andnot_si128(_mm_cmpgt_epi32(halves, last_), _mm_cmpgt_epi32(halves, before_first_));
  }

  const __m128i before_first_ = _mm_set1_epi32(heap::upper_halves.first - 1);
  const __m128i last_ = _mm_set1_epi32(heap::upper_halves.last);
};
// NOLINTEND(portability-simd-intrinsics)

}  // namespace cling::refcount
