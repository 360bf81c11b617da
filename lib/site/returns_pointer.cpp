// Follows a new object's address forward from a call, down every path, looking for a `ret`.

#include <utility>

#include "site/callee.h"
#include "site/code.h"
#include "site/imports.h"
#include "site/paths.h"
#include "site/pointer_holders.h"

namespace cling::site {
namespace {

using Kind = Effect::Kind;
using Path = Paths<PointerHolders>::Path;

// Most of the time goes to large functions that use it all up. Wrappers need far less.
constexpr size_t kInstructionBudget = 512;

bool is_direct_to_copy(const Effect& transfer, uintptr_t end) {
  return transfer.way == Effect::Way::kDirect && returns_first_argument(end + transfer.amount);
}

class Search {
 public:
  explicit Search(CodeReader& code) : code_(code), paths_(code, kInstructionBudget) {}

  bool run(uintptr_t return_address) {
    for (std::optional<Path> path = Path{return_address, {}}; path; path = paths_.take_deferred())
      if (follow(*path) || !paths_.is_complete()) return true;
    return false;
  }

 private:
  // Whether the call or jump that the path has just passed goes to memcpy or its like.
  bool gets_pointer_back(const Effect& transfer, const Path& path) {
    if (!path.state.in(kArgumentRegisters[0])) return false;
    // In a static program, and within musl.
    if (is_direct_to_copy(transfer, path.address)) return true;
    const std::optional<uintptr_t> slot = slot_of_transfer(code_, transfer, path.address);
    return slot && import_returns_first_argument(*slot);
  }

  bool follow(Path& path) {
    auto& [address, holders] = path;
    bool has_tested_pointer = false;
    while (!holders.empty()) {
      const std::optional<Effect> effect = paths_.advance(path);
      if (!effect) return false;
      const uintptr_t destination = address + effect->amount;

      // The path for a null result is no sign of a wrapper, though it often returns that null.
      Kind kind = effect->kind;
      if (std::exchange(has_tested_pointer, false)) {
        if (kind == Kind::kBranchIfZero) continue;
        if (kind == Kind::kBranchUnlessZero) kind = Kind::kJump;
      }
      switch (kind) {
        case Kind::kReturn:
          return holders.in(kResult);
        case Kind::kTrap:
          return false;
        case Kind::kTest:
          has_tested_pointer = holders.holds(effect->source);
          break;
        case Kind::kCall:
          holders.apply_call(kept_across(code_, *effect, address),
                             gets_pointer_back(*effect, path));
          break;
        case Kind::kJump:
          if (effect->way == Effect::Way::kUnknown) return true;
          if (effect->way != Effect::Way::kDirect || is_direct_to_copy(*effect, address))
            return gets_pointer_back(*effect, path);
          if (!paths_.visit(destination, holders)) return false;
          address = destination;
          break;
        case Kind::kBranch:
        case Kind::kBranchIfZero:
        case Kind::kBranchUnlessZero:
          paths_.defer(destination, holders);
          break;
        default:
          holders.apply(*effect);
      }
    }
    return false;
  }

  CodeReader& code_;
  Paths<PointerHolders> paths_;
};

}  // namespace

bool may_return_pointer(CodeReader& code, uintptr_t return_address) {
  return Search(code).run(return_address);
}

}  // namespace cling::site
