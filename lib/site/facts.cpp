#include "site/facts.h"

#include <atomic>

#include "site/code.h"
#include "site/modules.h"
#include "support/published_table.h"
#include "support/relaxed.h"

namespace cling::site {

constinit os::Lock site_lock;

namespace {

// The low bits hold a FrameRule.
constexpr uint64_t kRuleMask = (uint64_t{1} << FrameRule::kBits) - 1;
constexpr uint64_t kRuleIsKnown = kRuleMask + 1;
constexpr uint64_t kWrapperIsKnown = kRuleIsKnown << 1;
constexpr uint64_t kIsWrapper = kRuleIsKnown << 2;

struct Facts {
  std::atomic<uint64_t> key;
  Relaxed<uint64_t> bits;

  bool is_set() const { return bits != 0; }
  void clear() { bits = 0; }
  void copy_from(const Facts& other) { bits = other.bits.get(); }
};

constinit PublishedTable<Facts> table;

// The facts about `address`. If `known` is not among them, `learn` supplies more.
template <class Learn>
uint64_t recall(uintptr_t address, uint64_t known, Learn learn) {
  if (const Facts* facts = table.find(address)) {
    const uint64_t bits = facts->bits;
    if ((bits & known) != 0) return bits;
  }
  const uint64_t learned = learn() | known;
  const os::Hold hold(site_lock);
  // Only a module that is tracked has its facts forgotten when it goes.
  if (address != 0 && locate(address)) {
    if (Facts* facts = table.find_or_add(address); facts != nullptr && (facts->bits & known) == 0)
      facts->bits = facts->bits | learned;
  }
  return learned;
}

}  // namespace

FrameRule frame_rule_of(CodeReader& code, Frame frame) {
  const auto learn = [&] { return learn_frame_rule(code, frame).bits(); };
  return FrameRule(recall(frame.return_address(), kRuleIsKnown, learn) & kRuleMask);
}

bool is_wrapper(CodeReader& code, uintptr_t return_address) {
  const auto learn = [&] { return returns_pointer(code, return_address) ? kIsWrapper : 0; };
  return (recall(return_address, kWrapperIsKnown, learn) & kIsWrapper) != 0;
}

void forget_facts(Extent code) {
  for (Facts& facts : table.entries())
    if (code.contains(facts.key)) facts.clear();
}

}  // namespace cling::site
