// The paths of a search through a function. It is small, because it lies on the program's stack,
// which may be a coroutine's.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "site/effect_reader.h"
#include "support/hash.h"

namespace cling::site {

// A State has a summary(), which is equal for two that a search need not both follow.
template <class State>
class Paths {
 public:
  struct Path {
    uintptr_t address;
    State state;
  };

  // `budget` is the number of instructions that all paths together may take.
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the count says what is set.
  Paths(CodeReader& code, size_t budget) : reader_(code), budget_(budget) {}

  // Whether every path has been followed to its end.
  bool is_complete() const { return is_complete_; }
  void limit_budget(size_t budget) { budget_ = std::min(budget_, budget); }

  // The path's next effect, which it moves past. Nothing if the path must end.
  std::optional<Effect> advance(Path& path) {
    std::optional<Effect> effect = budget_ > 0 ? reader_.advance(path.address) : std::nullopt;
    if (effect) {
      // An instruction costs the same however many effects it has.
      if (path.address % kInstructionAlignment == 0) --budget_;
    } else {
      note_gap();
    }
    return effect;
  }

  // False if the search has branched to this address before, in the same state.
  bool visit(uintptr_t address, const State& state) {
    // A mark that another has displaced only makes the search repeat itself, within its budget.
    if (origin_ == 0) origin_ = address;
    const uint64_t hash = hash_step(hash_step(0, address - origin_), state.summary());
    const auto mark = static_cast<uint32_t>(hash >> 24) | 1;
    return std::exchange(seen_[hash >> 57], mark) != mark;
  }

  void defer(uintptr_t address, const State& state) {
    if (deferred_count_ == deferred_.size()) return note_gap();
    if (visit(address, state)) deferred_[deferred_count_++] = {address, state};
  }

  // The latest first.
  std::optional<Path> take_deferred() {
    reader_.restart();
    return deferred_count_ == 0 ? std::nullopt : std::optional(deferred_[--deferred_count_]);
  }

 private:
  void note_gap() { is_complete_ = false; }

  EffectReader reader_;
  size_t budget_;
  // Marks are measured from here, so that no answer depends on where the module was loaded.
  uintptr_t origin_ = 0;
  bool is_complete_ = true;
  std::array<Path, 20> deferred_;
  size_t deferred_count_ = 0;
  std::array<uint32_t, 128> seen_{};
};

}  // namespace cling::site
