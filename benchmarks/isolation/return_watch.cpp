#include "return_watch.h"

#include <algorithm>
#include <array>
#include <utility>

#include "site/facts.h"
#include "site/stack_bounds.h"

// Keeps the registers that hold a function's result, and goes where on_watched_return() says.
extern "C" [[gnu::visibility("hidden")]] void watched_return();
asm(R"(
  .pushsection .text
watched_return:
  sub $48, %rsp
  mov %rax, 0(%rsp)
  mov %rdx, 8(%rsp)
  movups %xmm0, 16(%rsp)
  movups %xmm1, 32(%rsp)
  mov %rax, %rdi
  call on_watched_return
  mov %rax, %r11
  mov 0(%rsp), %rax
  mov 8(%rsp), %rdx
  movups 16(%rsp), %xmm0
  movups 32(%rsp), %xmm1
  add $48, %rsp
  jmp *%r11
  .popsection
)");

namespace {

struct Watch {
  cling::Extent object;
  size_t* count;
  // Where each function's return address lies, innermost first. Null ends the list.
  std::array<uintptr_t*, 11> slots;
  // The one that is redirected now, and what it held.
  size_t depth;
  uintptr_t return_address;
};

constinit Watch watch{};

void redirect() {
  if (uintptr_t* slot = watch.slots[watch.depth])
    watch.return_address = std::exchange(*slot, cling::address_of(&watched_return));
}

}  // namespace

extern "C" [[gnu::used, gnu::visibility("hidden")]] uintptr_t on_watched_return(uintptr_t result) {
  const uintptr_t destination = watch.return_address;
  if (watch.object.contains(result)) {
    *watch.count = std::max(*watch.count, ++watch.depth);
    redirect();
  } else {
    watch = {};
  }
  return destination;
}

void watch_returns(cling::Frame frame, cling::Extent object, size_t& count) {
  watch = {object, &count, {}, 0, 0};
  cling::site::CodeReader code;
  for (size_t depth = 0; depth + 1 < watch.slots.size(); ++depth) {
    const cling::FrameRule rule = cling::site::frame_rule_of(code, frame.return_address());
    if (!rule || !step_out(rule, frame, cling::site::Ask::kEveryTime)) break;
    watch.slots[depth] = cling::pointer_to<uintptr_t>(frame.stack_pointer) - 1;
  }
  redirect();
}

void end_watch() {
  // A longjmp may have left the frame behind, and its slot to another use.
  uintptr_t* slot = watch.slots[watch.depth];
  if (slot != nullptr && *slot == cling::address_of(&watched_return)) *slot = watch.return_address;
  watch = {};
}
