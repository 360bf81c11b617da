// Follows a function's arguments forward from its entry, down the paths to one of its calls.

#include "site/argument_sources.h"
#include "site/callee.h"
#include "site/code.h"
#include "site/modules.h"
#include "site/paths.h"
#include "site/unwind_entry.h"

namespace cling::site {
namespace {

using Kind = Effect::Kind;
using Path = Paths<ArgumentSources>::Path;

constexpr size_t kInstructionBudget = 384;
// Other paths to the call rarely add anything.
constexpr size_t kBudgetAfterArrival = 48;
// A call that lies further into its function is no wrapper's.
constexpr size_t kFurthestCall = 1024;

// For a call that no path from the entry is seen to reach, as past a jump table.
constexpr ArgumentFlow kUnknownFlow = [] {
  ArgumentFlow flow;
  flow.sources.fill(kAllArguments);
  return flow;
}();

class Search {
 public:
  Search(CodeReader& code, Extent function, uintptr_t return_address)
      : code_(code), function_(function), goal_(return_address), paths_(code, kInstructionBudget) {}

  ArgumentFlow run() {
    for (std::optional<Path> path = Path{function_.begin, ArgumentSources::at_entry(shared_)}; path;
         path = paths_.take_deferred())
      follow(*path);
    for (ArgumentSet& sources : flow_.sources)
      if ((sources & shared_.pointers) != 0)
        sources = (sources & ~shared_.pointers) | kBehindArgument;
    return has_arrived_ ? flow_ : kUnknownFlow;
  }

 private:
  bool is_foreign(const Effect& call, uintptr_t end) {
    const std::optional<uintptr_t> callee = destination_of_transfer(code_, call, end);
    return callee && !are_in_one_module(*callee, end);
  }

  // What lies past the call is rarely run, and is followed only in want of another way there.
  bool is_worth_following(uintptr_t address) const {
    return address >= function_.begin && address < (has_arrived_ ? goal_ : function_.end);
  }

  void follow(Path& path) {
    auto& [address, sources] = path;
    while (is_worth_following(address)) {
      const std::optional<Effect> effect = paths_.advance(path);
      if (!effect) return;
      const uintptr_t destination = address + effect->amount;
      switch (effect->kind) {
        case Kind::kReturn:
        case Kind::kTrap:
          return;
        case Kind::kCall:
          if (address == goal_) {
            has_arrived_ = true;
            paths_.limit_budget(kBudgetAfterArrival);
            return sources.add_to(flow_);
          }
          sources.apply_call(kept_across(code_, *effect, address),
                             sources.passes_marks() && is_foreign(*effect, address));
          break;
        case Kind::kJump:
          if (effect->way != Effect::Way::kDirect || !paths_.visit(destination, sources)) return;
          address = destination;
          break;
        case Kind::kBranch:
        case Kind::kBranchIfZero:
        case Kind::kBranchUnlessZero:
          // The side that comes closer to the call goes first.
          if (destination < goal_ && (destination > address || address >= goal_)) {
            paths_.defer(std::exchange(address, destination), sources);
            if (!paths_.visit(address, sources)) return;
          } else if (is_worth_following(destination)) {
            paths_.defer(destination, sources);
          }
          break;
        default:
          sources.apply(*effect);
      }
    }
  }

  CodeReader& code_;
  Extent function_;
  uintptr_t goal_;
  bool has_arrived_ = false;
  ArgumentFlow flow_;
  ArgumentSources::Shared shared_;
  Paths<ArgumentSources> paths_;
};

}  // namespace

ArgumentFlow trace_arguments(CodeReader& code, uintptr_t return_address) {
  const Extent function = find_unwind_entry(return_address - 1).function;
  if (function.empty()) return kUnknownFlow;
  if (return_address - function.begin > kFurthestCall) return {};
  if (!is_function_entry(code, function.begin)) return kUnknownFlow;
  return Search(code, function, return_address).run();
}

}  // namespace cling::site
