#pragma once

#include <array>
#include <cstdint>

#include "site/effect.h"

namespace cling::site {

// The registers and words of memory that hold a new object's address, or an offset from it, at one
// point on one path through a function.
class PointerHolders {
 public:
  bool empty() const { return registers_ == 0 && word_count_ == 0; }
  bool in(RegisterSet registers) const { return (registers_ & registers) != 0; }
  bool holds(const Place& place) const;
  RegisterSet summary() const {
    return registers_ ^ RegisterSet { word_count_ } << kFirstVector;
  }

  // Follows an instruction that does not branch.
  void apply(const Effect& effect);
  void apply_call(RegisterSet kept, bool returns_first_argument);

 private:
  struct Word {
    RegisterSet base;
    int32_t offset;

    bool operator==(const Word&) const = default;
  };

  // Measures a word at the stack pointer from where that was at the return address.
  Word word_at(const Place& place) const;
  void assign(const Place& place, bool is_pointer);
  template <class Predicate>
  void forget_words(Predicate predicate);

  RegisterSet registers_ = kResult;
  uint8_t word_count_ = 0;
  // Unsigned, so that it wraps on code that makes no sense.
  uint32_t stack_offset_ = 0;
  std::array<Word, 6> words_{};
};

}  // namespace cling::site
