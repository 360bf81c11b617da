#include "site/verdict.h"

#include <algorithm>
#include <array>
#include <bit>

#include "site/call_marks.h"
#include "site/facts.h"
#include "site/modules.h"
#include "site/routes.h"
#include "site/unwind_entry.h"

namespace cling::site {
namespace {

using Kind = SiteIdentity::Kind;

// How far a chain may go on. The number of chains can grow exponentially with their length, so
// those past kShortChain must leave prefixes for the others.
struct Room {
  size_t longest_chain;
  size_t most_prefixes;
};

constexpr size_t kShortChain = 6;
constexpr Room kFullRoom{kLongestChain, kPrefixLimit / 2};
// For a function that has no say in the size. In an interpreter every function returns objects,
// and longer chains would only divide one type among more pools.
constexpr Room kPlainRoom{12, 8192};
// The most bytes of a function that does little but pass a request on.
constexpr size_t kThinFunction = 160;

Extent function_of(uintptr_t return_address) {
  return find_unwind_entry(return_address - 1).function;
}

// Whether `callee` is the function that the chain comes from at this index.
bool is_inner_function(uintptr_t callee, Chain chain, size_t index) {
  if (index == 0) return are_in_one_module(callee, address_of(&judge));
  return function_of(chain[index - 1]).begin == callee;
}

// What the size is made of in the function at `index`, if it is made of these arguments of its
// call.
ArgumentSet size_sources(CodeReader& code, Chain chain, size_t index, ArgumentSet passed) {
  if (passed == 0) return 0;
  const ArgumentFlow flow = argument_flow_of(code, chain[index]);
  const ArgumentSet sources = flow.sources_of(passed);
  if (flow.sources_of(kAllArguments) == sources) return sources;
  // A function in between may have moved the size to another argument, and then jumped.
  const uintptr_t callee = callee_of(code, chain[index]);
  if (callee == 0) return sources | flow.sources_of(flow.written);
  return is_inner_function(callee, chain, index) ? sources : flow.sources_of(kAllArguments);
}

// The arguments of the chain's last call that the size is made of.
ArgumentSet size_arguments(CodeReader& code, Chain chain, SizeArgument argument) {
  constexpr std::array<ArgumentSet, 5> kSets{0b1, 0b10, 0b100, 0b11, 0b110};
  ArgumentSet passed = kSets[static_cast<size_t>(argument)];
  for (size_t index = 0; index + 1 < chain.size(); ++index) {
    const ArgumentSet sources = size_sources(code, chain, index, passed);
    // Any argument may be the one that points to the size. Every method passes its object on, so
    // only thin functions are asked.
    const bool is_any =
        sources == kBehindArgument && function_of(chain[index + 1]).size() <= kThinFunction;
    passed = is_any ? kAllArguments : sources & kAllArguments;
  }
  return passed;
}

// Recursion by several calls could make more chains than there are pools. A function that calls
// itself from one place, as to try again, may still be a wrapper.
bool has_come_round(Chain chain) {
  const auto outer = std::find_if(chain.rbegin(), chain.rend(),
                                  [&](uintptr_t address) { return address != chain.back(); });
  if (std::find(outer, chain.rend(), chain.back()) != chain.rend()) return true;
  if (chain.rend() - outer < 2) return false;
  const Extent function = function_of(chain.back());
  const auto is_in_function = [&](uintptr_t address) { return function.contains(address - 1); };
  // Without unwind tables, all of Go's code seems one function.
  return std::count_if(outer, chain.rend(), is_in_function) > 1 && !is_go_code(chain.back());
}

// Whether the last function gets the pointer as a result, and may hand it on as one.
bool passes_pointer_on(CodeReader& code, Chain chain) {
  return std::ranges::all_of(chain.last(2),
                             [&](uintptr_t call) { return is_returning(code, call); });
}

Verdict judge_last_frame(CodeReader& code, Chain chain, const ChainMarks& marks, size_t size,
                         SizeArgument argument, bool may_be_constant) {
  const uintptr_t address = chain.back();
  const auto wrapper = [&](Room room) -> Verdict {
    if (chain.size() >= room.longest_chain || has_come_round(chain)) return {Kind::kUnresolved};
    return {Kind::kUnresolved, frame_rule_of(code, address),
            chain.size() < kShortChain ? SIZE_MAX : room.most_prefixes};
  };
  if (marks.ends_in_wrapper || is_outlined_call(code, address)) return wrapper(kFullRoom);
  if (marks.ends_in_first_frame) {
    const bool is_constant = may_be_constant && passes_constant_size(code, address, size, argument);
    return is_constant ? Verdict{Kind::kConstant} : wrapper(kFullRoom);
  }
  if (is_go_code(address)) return wrapper(kPlainRoom);

  const auto is_constant_in = [&](ArgumentSet arguments) {
    return may_be_constant && passes_constant_size_in(code, address, size, arguments);
  };
  const ArgumentSet passed = size_arguments(code, chain, argument);
  if (std::has_single_bit(passed) && is_constant_in(passed)) return {Kind::kConstant};
  const ArgumentSet sources = size_sources(code, chain, chain.size() - 1, passed);
  if ((sources & kAllArguments) != 0) return wrapper(kFullRoom);
  if (is_constant_in(passed != 0 ? passed : kAllArguments)) return {Kind::kConstant};
  if (sources == kBehindArgument) return wrapper(kFullRoom);
  return passes_pointer_on(code, chain) ? wrapper(kPlainRoom) : Verdict{Kind::kChain};
}

}  // namespace

Verdict judge(CodeReader& code, Chain chain, size_t size, SizeArgument argument,
              bool may_be_constant) {
  const ChainMarks marks = read_marks(code, chain);
  Verdict verdict = judge_last_frame(code, chain, marks, size, argument, may_be_constant);
  verdict.name = marks.name;
  return verdict;
}

}  // namespace cling::site
