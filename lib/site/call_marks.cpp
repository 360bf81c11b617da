#include "site/call_marks.h"

#include <algorithm>
#include <atomic>

#include "site/call_mark_format.h"
#include "site/effect_reader.h"

namespace cling::site {
namespace {

// Only the copies and spills that the register allocator adds come between a call and its mark,
// and only an epilogue between a mark and the return.
constexpr size_t kLongestGap = 32;

// Until this is set, a chain's inner frames are known to have no mark and are not read again. Any
// thread sets it, before it publishes the route through the marked frame.
constinit std::atomic<bool> has_seen_mark = false;

struct Mark {
  uint8_t flags = 0;
  std::string_view name;
};

Mark read_record(CodeReader& code, uintptr_t address) {
  const std::span<const uint8_t> bytes =
      code.bytes_from(address, kMarkMagic.size() + 1 + kLongestName);
  std::string_view record(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (record.size() <= kMarkMagic.size() || !record.starts_with(kMarkMagic)) return {};
  record.remove_prefix(kMarkMagic.size() + 1);
  return {bytes[kMarkMagic.size()], {record.begin(), std::ranges::find(record, '\0')}};
}

// Follows straight code to the first instruction that `is_wanted`, and gives its address or zero.
template <class Predicate>
uintptr_t find_ahead(CodeReader& code, uintptr_t address, Predicate is_wanted) {
  EffectReader reader(code);
  for (size_t count = 0; count <= kLongestGap; ++count) {
    const uintptr_t start = address;
    const std::optional<Effect> effect = reader.advance(address);
    if (!effect) break;
    if (is_wanted(*effect, start)) return start;
    if (!effect->leaves_straight_code()) continue;
    // A call that may throw ends its block, and the next block may lie elsewhere.
    if (effect->kind != Effect::Kind::kJump || effect->way != Effect::Way::kDirect) break;
    address += effect->amount;
  }
  return 0;
}

bool is_return(const Effect& effect, uintptr_t /*address*/) {
  return effect.kind == Effect::Kind::kReturn;
}

Mark mark_after(CodeReader& code, uintptr_t return_address) {
  const auto is_mark = [&](const Effect& effect, uintptr_t start) {
    return effect.target == Place{} && record_of_mark(code, start) != 0;
  };
  const uintptr_t address = find_ahead(code, return_address, is_mark);
  if (address == 0) return {};
  Mark mark = read_record(code, record_of_mark(code, address));
  // Inlining at link time copies a mark into functions that go on after the call.
  if ((mark.flags & kStandsForJump) != 0 && find_ahead(code, address, is_return) == 0)
    mark.flags &= ~(kStandsForJump | kInWrapper);
  return mark;
}

}  // namespace

ChainMarks read_marks(CodeReader& code, std::span<const uintptr_t> chain) {
  const Mark last = mark_after(code, chain.back());
  if (last.flags != 0) has_seen_mark = true;
  if (!has_seen_mark) return {.name = {}, .ends_in_first_frame = chain.size() == 1};

  ChainMarks marks{{}, (last.flags & kInWrapper) != 0, true};
  bool is_settled = false;
  for (const uintptr_t& address : chain) {
    const bool is_last = &address == &chain.back();
    const Mark mark = is_last ? last : mark_after(code, address);
    if (!is_settled && !mark.name.empty()) marks.name = mark.name;
    is_settled |= (mark.flags & kSettlesName) != 0;
    if (!is_last && (mark.flags & kStandsForJump) == 0) marks.ends_in_first_frame = false;
  }
  return marks;
}

}  // namespace cling::site
