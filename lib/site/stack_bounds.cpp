#include "site/stack_bounds.h"

#include <algorithm>
#include <array>

#include "os/context.h"
#include "os/pages.h"
#include "os/sealed.h"
#include "os/threads.h"
#include "site/code.h"
#include "site/unwind_entry.h"
#include "support/hash.h"
#include "support/lazy.h"
#include "support/relaxed.h"

namespace cling::site {

constinit thread_local Extent own_stack;

namespace {

constexpr size_t kPage = os::kSmallestPageSize;
// A frame that lies further below what is known counts as being on another stack.
constexpr size_t kLongestReach = 16 * kMiB;

// Written before there is a second thread.
CLING_SEALED constinit uintptr_t first_thread = 0;
// Nothing below this is on the first thread's stack. Only that thread uses it.
constinit uintptr_t lowest_possible = 0;
constinit thread_local bool has_looked = false;
// Hashes of steps. A lost update costs one more question.
constexpr size_t kProvenSteps = 8192;
constinit Lazy<std::array<Relaxed<uint64_t>, kProvenSteps>> proven_steps;

uint64_t hash_of(FrameRule rule, Frame frame) {
  const uint64_t place = hash_step(hash_step(0, frame.stack_pointer), frame.return_address());
  return hash_step(place, rule.is_fixed() ? 0 : frame.frame_pointer) | 1;
}

}  // namespace

// The first thread's stack grows, and the kernel keeps a gap below it.
void extend_own_stack(uintptr_t stack_pointer) {
  if (first_thread == 0) return;
  if (os::thread_identity() != first_thread) {
    if (!std::exchange(has_looked, true)) own_stack = os::stack_of_later_thread();
    return;
  }
  if (!std::exchange(has_looked, true)) {
    const uintptr_t top = align_up(os::main_stack_top(), kPage);
    own_stack = {top, top};
  }
  const uintptr_t lowest = align_down(stack_pointer - 1, kPage);
  if (lowest < lowest_possible || own_stack.begin - lowest > kLongestReach) return;
  // Upward, because a question about the page below the stack would grow it.
  for (uintptr_t page = lowest + kPage; page < own_stack.begin; page += kPage) {
    if (os::is_readable(page)) continue;
    lowest_possible = page;
    return;
  }
  own_stack.begin = lowest;
}

void call_with_room(Callback<void()> function) {
  constexpr size_t kEnough = 8 * kKiB;
  // A signal's handler may run on it.
  constexpr size_t kSpareStack = 256 * kKiB;
  if (os::thread_identity() == first_thread) return function();
  const uintptr_t stack_pointer = os::stack_pointer();
  extend_own_stack(stack_pointer);
  if (stack_pointer - own_stack.begin >= kEnough) return function();
  // Not from the meta-heap: a scan must see the registers that are saved here.
  const Extent spare = os::reserve(kSpareStack);
  if (spare.empty()) return function();
  os::open(spare) ? os::call_on_stack(spare.end, function) : function();
  os::unmap(os::with_guards(spare));
}

bool can_be_return_address(CodeReader& code, uintptr_t address) {
  const bool is_code =
      find_unwind_entry(address).description != nullptr || !code.bytes_before(address, 1).empty();
  return is_code && follows_call(code, address);
}

void note_first_thread() { first_thread = os::thread_identity(); }
uintptr_t first_thread_identity() { return first_thread; }

bool step_with_care(FrameRule rule, Frame& frame, Ask ask) {
  extend_own_stack(frame.stack_pointer);
  const uint64_t hash = hash_of(rule, frame);
  const size_t place = (hash >> 32) % kProvenSteps;
  auto* proven = proven_steps.find();
  const bool is_proven = ask == Ask::kUnlessProven && proven != nullptr && (*proven)[place] == hash;
  bool has_asked = false;
  uintptr_t last_page = align_down(frame.stack_pointer - 1, kPage);
  const bool has_stepped = rule.step(frame, [&](uintptr_t address) {
    const uintptr_t page = align_down(address, kPage);
    if (is_proven || own_stack.contains(address) || std::exchange(last_page, page) == page)
      return true;
    has_asked = true;
    return os::is_readable(page);
  });
  if (has_stepped && has_asked && ask == Ask::kUnlessProven) {
    CodeReader code;
    proven = can_be_return_address(code, frame.return_address()) ? proven_steps.make() : nullptr;
    if (proven != nullptr) (*proven)[place] = hash;
  }
  return has_stepped;
}

}  // namespace cling::site
