// Reads the effects of code in the order that it runs. Each processor defines:
//
// effect_at()          Nothing if there is no valid, readable instruction at the address.
// is_outlined()        Whether a function is a piece of its callers, which follows no calling
//                      convention. It is straight code, and ends in a return, or in a jump that
//                      stands for a call.
// has_outlined_frame() Whether it is such a piece with calls in its midst.
// kept_across()        The registers that keep their values across the call that ends at `end`.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "os/platform.h"
#include "site/code_reader.h"
#include "site/effect.h"

#include CLING_FOR_PROCESSOR(site, instructions.h)  // IWYU pragma: export

namespace cling::site {

// It gives the effects of outlined code in place of the call to it.
class EffectReader {
 public:
  explicit EffectReader(CodeReader& code) : code_(code) {}

  // The effect at `address`, which it moves past. That stays at a call until all of the outlined
  // code is read. Nothing, as for unreadable code, at a call to outlined code with a frame.
  [[gnu::always_inline]] std::optional<Effect> advance(uintptr_t& address) {
    uintptr_t& next = kHasOutlinedCode && outlined_ != 0 ? outlined_ : address;
    std::optional<Effect> effect = effect_at(code_, next);
    if (effect) next += effect->length;
    if (kHasOutlinedCode && effect)
      outlined_ != 0 ? leave(*effect, address) : enter(effect, address);
    return effect;
  }

  // Call it before reading from another place.
  void restart() { outlined_ = 0; }

 private:
  void enter(std::optional<Effect>& effect, uintptr_t& address) {
    if (!effect || effect->kind != Effect::Kind::kCall || effect->way != Effect::Way::kDirect)
      return;
    const uintptr_t callee = address + effect->amount;
    if (is_outlined(code_, callee)) {
      outlined_ = callee;
      return_address_ = std::exchange(address, address - effect->length);
      effect = Effect{};
    } else if (has_outlined_frame(code_, callee)) {
      effect.reset();
    }
  }

  void leave(Effect& effect, uintptr_t& address) {
    if (!effect.ends_block()) return;
    address = return_address_;
    effect.amount = static_cast<int32_t>(std::exchange(outlined_, 0) + effect.amount - address);
    effect.kind = effect.kind == Effect::Kind::kJump ? Effect::Kind::kCall : Effect::Kind::kCompute;
  }

  CodeReader& code_;
  // The next effect of the outlined code that is being read, or zero.
  uintptr_t outlined_ = 0;
  uintptr_t return_address_ = 0;
};

}  // namespace cling::site
