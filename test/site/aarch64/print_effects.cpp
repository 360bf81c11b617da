// For each instruction on stdin, in hexadecimal, prints what the decoder makes of it:
//
//   the general registers that it writes, as a mask;
//   the distance of a direct branch or call, or "-";
//   the base and the lowest offset of what it loads or stores, or "- -";
//   how far it moves that base;
//   the constant that it gives on its own, or "-".

#include <bit>
#include <cstdio>
#include <string>

#include "site/aarch64/look_back.h"

using namespace cling;
using namespace cling::site;

int main() {
  using Kind = Effect::Kind;
  CodeReader code;
  for (uint32_t word = 0; std::scanf("%x", &word) == 1;) {
    const Effects effects = decode(Instruction(word));
    std::string distance = "-";
    Place memory{.offset = INT32_MAX};
    int32_t move = 0;
    for (const Effect& effect : effects.all()) {
      if (effect.way == Effect::Way::kDirect) distance = std::to_string(effect.amount + 4);
      if (effect.kind == Kind::kMoveStack) move = effect.amount;
      if (effect.kind == Kind::kAddress) move = effect.source.offset;
      if (effect.kind != Kind::kCopy && effect.kind != Kind::kCompute) continue;
      for (const Place& place : {effect.source, effect.target})
        if (place.base != 0 && place.offset < memory.offset) memory = place;
    }
    const std::string access = memory.base == 0 ? "- -"
                                                : std::to_string(std::countr_zero(memory.base)) +
                                                      " " + std::to_string(memory.offset);
    const auto written = static_cast<uint32_t>(effects.written());
    const auto constant = constant_after(code, Extent::at(address_of(&word), 4), written);
    std::printf("%u %s %s %d %s\n", written, distance.c_str(), access.c_str(), move,
                constant ? std::to_string(*constant).c_str() : "-");
  }
}
