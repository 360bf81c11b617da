#include "site/verdict.h"

#include <algorithm>
#include <array>
#include <bit>

#include "site/call_marks.h"
#include "site/facts.h"
#include "site/modules.h"
#include "site/unwind_entry.h"

namespace cling::site {
namespace {

using Kind = SiteIdentity::Kind;

// For a chain that goes on although its last function has no say in the size. In an interpreter
// every function returns objects, and longer chains would only divide one type among more pools.
constexpr size_t kLongestPlainChain = 12;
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

// Recursion by more than one call could make more chains than there are pools.
bool has_come_round(Chain chain) {
  const auto repeats = std::find_if(chain.rbegin(), chain.rend(),
                                    [&](uintptr_t address) { return address != chain.back(); });
  return std::find(repeats, chain.rend(), chain.back()) != chain.rend();
}

// Whether the last function gets the pointer as a result, and may hand it on as one.
bool may_return_pointer(CodeReader& code, Chain chain) {
  return std::ranges::none_of(
      chain.last(2), [&](uintptr_t call) { return returning_of(code, call) == Returns::kNo; });
}

Verdict judge_last_frame(CodeReader& code, Chain chain, const ChainMarks& marks, size_t size,
                         SizeArgument argument, bool may_be_constant) {
  const uintptr_t address = chain.back();
  const auto wrapper = [&](size_t longest_chain) {
    const bool has_room = chain.size() < longest_chain && !has_come_round(chain);
    return Verdict{Kind::kUnresolved, has_room ? frame_rule_of(code, address) : FrameRule()};
  };
  if (marks.ends_in_wrapper) return wrapper(kLongestChain);
  if (marks.ends_in_first_frame) {
    const bool is_constant = may_be_constant && passes_constant_size(code, address, size, argument);
    return is_constant ? Verdict{Kind::kConstant} : wrapper(kLongestChain);
  }
  if (is_go_code(address)) return wrapper(kLongestPlainChain);

  const auto is_constant_in = [&](ArgumentSet arguments) {
    return may_be_constant && passes_constant_size_in(code, address, size, arguments);
  };
  const ArgumentSet passed = size_arguments(code, chain, argument);
  if (std::has_single_bit(passed) && is_constant_in(passed)) return {Kind::kConstant};
  const ArgumentSet sources = size_sources(code, chain, chain.size() - 1, passed);
  if ((sources & kAllArguments) != 0) return wrapper(kLongestChain);
  if (is_constant_in(passed != 0 ? passed : kAllArguments)) return {Kind::kConstant};
  if (sources == kBehindArgument) return wrapper(kLongestChain);
  return may_return_pointer(code, chain) ? wrapper(kLongestPlainChain) : Verdict{Kind::kChain};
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
