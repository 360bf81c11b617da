// From x86-64 code to effects: see site/effect_reader.h.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "site/effect.h"
#include "site/x86_64/decoder.h"

namespace cling::site {

inline constexpr size_t kInstructionAlignment = 1;

// Of the instruction that Zydis has just decoded.
Effect decoded_effect(Decoder& decoder);
std::optional<Effect> decoded_effect_at(CodeReader& code, uintptr_t address);

// The same answer in a tenth of the time, for the encodings that make up most compiled code.
// Nothing for any other. It may read all of `code`.
std::optional<Effect> common_effect(std::span<const uint8_t, ZYDIS_MAX_INSTRUCTION_LENGTH> code);

// Nothing if there is no valid, readable instruction at `address`.
inline std::optional<Effect> effect_at(CodeReader& code, uintptr_t address) {
  constexpr size_t kLongest = ZYDIS_MAX_INSTRUCTION_LENGTH;
  const std::span<const uint8_t> bytes = code.bytes_from(address, kLongest);
  std::optional<Effect> effect =
      bytes.size() == kLongest ? common_effect(bytes.first<kLongest>()) : std::nullopt;
  if (!effect) effect = decoded_effect_at(code, address);
  // `lea` moves the stack pointer where the flags must stay.
  if (effect && effect->kind == Effect::Kind::kAddress && effect->target.registers == kRsp &&
      effect->source.base == kRsp && effect->source.index == 0)
    *effect = {.kind = Effect::Kind::kMoveStack,
               .length = effect->length,
               .amount = effect->source.offset};
  return effect;
}

// Compilers outline nothing here unless they are told to.
inline constexpr bool kHasOutlinedCode = false;
inline bool is_outlined(CodeReader& /*code*/, uintptr_t /*function*/) { return false; }
inline bool has_outlined_frame(CodeReader& /*code*/, uintptr_t /*function*/) { return false; }

inline RegisterSet kept_across(CodeReader& /*code*/, const Effect& /*call*/, uintptr_t /*end*/) {
  return kCalleeSaved;
}

}  // namespace cling::site
