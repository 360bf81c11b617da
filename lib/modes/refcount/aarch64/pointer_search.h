// Picks out the words whose upper half, less any tag or signature, is that of some heap address.
#pragma once

#include <cstdint>
#include <span>

#include "heap/block_map.h"
#include "modes/refcount/barrier.h"

namespace cling::refcount {

class PointerSearch {
 public:
  // One bit for each word of a card.
  [[gnu::always_inline]] uint32_t find_in_card(const uintptr_t* words) const {
    uint32_t found = 0;
    for (size_t index = 0; index < kCardSize / sizeof(uintptr_t); ++index)
      found |= (is_inside(words[index]) ? 1U : 0U) << index;
    return found;
  }

  // Sets them to null. `pairs` is aligned to 16 bytes.
  [[gnu::always_inline]] void clear(Extent pairs) const {
    for (uintptr_t& word :
         std::span(pointer_to<uintptr_t>(pairs.begin), pairs.size() / sizeof(uintptr_t)))
      word = is_inside(word) ? 0 : word;
  }

 private:
  [[gnu::always_inline]] bool is_inside(uintptr_t word) const {
    const uintptr_t half = os::address_in(word) >> 32;
    return first_ <= half && half <= last_;
  }

  const uintptr_t first_ = heap::upper_halves.first;
  const uintptr_t last_ = heap::upper_halves.last;
};

}  // namespace cling::refcount
