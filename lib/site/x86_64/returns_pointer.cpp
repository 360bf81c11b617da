// Follows a new object's address forward from a call, down every path, looking for a `ret`.

#include <algorithm>
#include <array>
#include <utility>

#include "site/code.h"
#include "site/imports.h"
#include "site/x86_64/pointer_holders.h"

namespace cling::site {
namespace {

using Kind = Effect::Kind;
using Way = Effect::Way;

// Most of the time goes to large functions that use it all up. Wrappers need far less.
constexpr size_t kInstructionBudget = 256;

class Search {
 public:
  explicit Search(CodeReader& code) : code_(code) {}

  bool run(uintptr_t return_address) {
    if (follow({return_address, {}})) return true;
    while (deferred_count_ > 0)
      if (follow(deferred_[--deferred_count_])) return true;
    return false;
  }

 private:
  struct Path {
    uintptr_t address;
    PointerHolders holders;
  };

  // False if the search has branched to this address before, in the same state.
  bool visit(uintptr_t address, const PointerHolders& holders) {
    const auto mark = static_cast<uint32_t>(address * 0x9e3779b1U) ^ holders.summary();
    const auto seen_end = seen_.begin() + seen_count_;
    if (std::find(seen_.begin(), seen_end, mark) != seen_end) return false;
    if (seen_count_ < seen_.size()) seen_[seen_count_++] = mark;
    return true;
  }

  // Whether the call or jump that ends at `end` goes to memcpy or its like, perhaps through a stub
  // of the procedure linkage table.
  bool reaches_function_that_returns_first_argument(Effect transfer, uintptr_t end) {
    if (transfer.way == Way::kDirect) {
      end += transfer.amount;
      std::optional<Effect> stub = effect_at(code_, end);
      // It may start with endbr64, which has no effect.
      if (stub == Effect{.length = 4}) stub = effect_at(code_, end += stub->length);
      if (!stub || stub->kind != Kind::kJump) return false;
      transfer = *stub;
      end += transfer.length;
    }
    const uintptr_t slot = end + transfer.amount;
    return transfer.way == Way::kThroughPointer &&
           code_.bytes_from(slot, sizeof slot).size() == sizeof slot &&
           import_returns_first_argument(slot);
  }

  bool follow(Path path) {
    auto& [address, holders] = path;
    bool has_tested_pointer = false;
    while (budget_ > 0 && !holders.empty()) {
      --budget_;
      const std::optional<Effect> effect = effect_at(code_, address);
      if (!effect) return false;
      address += effect->length;
      const uintptr_t destination = address + effect->amount;
      const auto gets_pointer_back = [&] {
        return path.holders.in(kRdi) &&
               reaches_function_that_returns_first_argument(*effect, path.address);
      };

      // The path for a null result is no sign of a wrapper, though it often returns that null.
      Kind kind = effect->kind;
      if (std::exchange(has_tested_pointer, false)) {
        if (kind == Kind::kBranchIfZero) continue;
        if (kind == Kind::kBranchUnlessZero) kind = Kind::kJump;
      }
      switch (kind) {
        case Kind::kReturn:
          return holders.in(kRax);
        case Kind::kTrap:
          return false;
        case Kind::kTest:
          has_tested_pointer = holders.holds(effect->source);
          break;
        case Kind::kCall:
          holders.apply_call(gets_pointer_back());
          break;
        case Kind::kJump:
          if (effect->way != Way::kDirect) return gets_pointer_back();
          if (!visit(destination, holders)) return false;
          address = destination;
          break;
        case Kind::kBranch:
        case Kind::kBranchIfZero:
        case Kind::kBranchUnlessZero:
          if (deferred_count_ < deferred_.size() && visit(destination, holders))
            deferred_[deferred_count_++] = {destination, holders};
          break;
        default:
          holders.apply(*effect);
      }
    }
    return false;
  }

  CodeReader& code_;
  size_t budget_ = kInstructionBudget;
  // Small, because this runs on the program's stack, which may be a coroutine's.
  std::array<Path, 16> deferred_;
  size_t deferred_count_ = 0;
  std::array<uint32_t, 96> seen_{};
  size_t seen_count_ = 0;
};

}  // namespace

bool returns_pointer(CodeReader& code, uintptr_t return_address) {
  return Search(code).run(return_address);
}

}  // namespace cling::site
