#include "site/facts.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>

#include "site/modules.h"
#include "site/stack_bounds.h"
#include "support/moved.h"
#include "support/published_table.h"
#include "support/relaxed.h"

namespace cling::site {

constinit os::Lock site_lock;

namespace {

// Where an answer is kept, plus one. Zero is no answer.
struct Question {
  size_t word;
  unsigned shift;
  uint64_t mask;
};

constexpr Question kReturning{0, 0, UINT8_MAX};
constexpr Question kFrameRule{0, 8, UINT64_MAX};
constexpr Question kArgumentFlow{1, 0, UINT64_MAX};
constexpr Question kCallee{2, 0, UINT64_MAX};

struct Facts {
  std::atomic<uint64_t> key;
  std::array<Relaxed<uint64_t>, 3> answers;

  bool is_set() const {
    return std::ranges::any_of(answers, [](uint64_t answer) { return answer != 0; });
  }
  void clear() { copy_from({}); }
  void copy_from(const Facts& other) {
    for (size_t index = 0; index < answers.size(); ++index)
      answers[index] = other.answers[index].get();
  }
};

CLING_MOVED constinit Moved<PublishedTable<Facts>> table;

template <class Learn>
uint64_t recall(uintptr_t address, Question question, Learn learn) {
  const auto kept_in = [&](const Facts* facts) {
    return facts == nullptr ? 0 : facts->answers[question.word] >> question.shift & question.mask;
  };
  if (const uint64_t kept = kept_in(table->find(address))) return kept - 1;
  uint64_t answer = 0;
  call_with_room([&] { answer = learn(); });
  // Generated code can change, and has no end of addresses.
  if (!is_in_module(address)) return answer;
  const os::Hold hold(site_lock);
  // Only a module that is tracked has its facts forgotten when it goes.
  Facts* facts = locate(address) ? table->find_or_add(address) : nullptr;
  if (facts != nullptr && kept_in(facts) == 0)
    facts->answers[question.word] = facts->answers[question.word] | (answer + 1) << question.shift;
  return answer;
}

}  // namespace

FrameRule frame_rule_of(CodeReader& code, uintptr_t return_address) {
  const auto learn = [&] { return learn_frame_rule(code, return_address).bits(); };
  return FrameRule(recall(return_address, kFrameRule, learn));
}

bool is_returning(CodeReader& code, uintptr_t return_address) {
  const auto learn = [&] { return may_return_pointer(code, return_address) ? 1 : 0; };
  return recall(return_address, kReturning, learn) != 0;
}

ArgumentFlow argument_flow_of(CodeReader& code, uintptr_t return_address) {
  const auto learn = [&] { return std::bit_cast<uint64_t>(trace_arguments(code, return_address)); };
  return std::bit_cast<ArgumentFlow>(recall(return_address, kArgumentFlow, learn));
}

uintptr_t callee_of(CodeReader& code, uintptr_t return_address) {
  return recall(return_address, kCallee, [&] { return find_callee(code, return_address); });
}

// detect walks the stack twice for each object, so this keeps all in registers.
size_t take_known_steps(Frame& frame, Extent readable, std::span<uintptr_t> buffer) {
  const PublishedTable<Facts>& known = *table;
  const auto can_read = [readable](uintptr_t address) {
    return address - readable.begin < readable.size();
  };
  Frame at = frame;
  size_t count = 0;
  for (; count < buffer.size(); ++count) {
    const uintptr_t address = buffer[count] = at.return_address();
    const Facts* facts = known.find(address);
    const uint64_t kept =
        facts == nullptr ? 0 : facts->answers[kFrameRule.word] >> kFrameRule.shift;
    if (kept <= 1 || !FrameRule(kept - 1).step(at, can_read)) break;
  }
  frame = at;
  return count;
}

void forget_facts(Extent code) {
  for (Facts& facts : table->entries())
    if (code.contains(facts.key)) facts.clear();
}

}  // namespace cling::site
