#include "site/inferred_row.h"

#include "site/frame_rule.h"
#include "site/paths.h"

namespace cling::site {
namespace {

using Kind = Effect::Kind;
using Where = UnwindRow::Where;

constexpr size_t kInstructionBudget = 1024;
constexpr int32_t kWord = sizeof(uintptr_t);
constexpr RegisterSet kFramePointer = kFramePointers[0];

// A distance from what the stack pointer or the frame pointer was where the search began.
struct Spot {
  enum class Kind : uint8_t { kFromStackPointer, kFromFramePointer, kUnchanged, kLost };

  Spot operator+(int32_t bytes) const {
    return {kind, static_cast<int32_t>(int64_t{offset} + bytes)};
  }
  bool operator==(const Spot&) const = default;

  Kind kind;
  int32_t offset;
};

constexpr Spot kUnchanged{Spot::Kind::kUnchanged, 0};
constexpr Spot kLost{Spot::Kind::kLost, 0};

// Where a register's value came from. A function that the path jumps to saves and restores it.
struct Origin {
  void store(Spot spot) { *this = {now, spot, now}; }
  void load(Spot spot) { now = spot == stored_at ? stored : spot; }

  Spot now;
  Spot stored_at;
  Spot stored;
};

class Epilogue {
 public:
  Epilogue() = default;
  explicit Epilogue(bool is_return_address)
      : top_{Spot::Kind::kFromStackPointer, 0},
        top_at_call_(kLost),
        frame_pointer_{kUnchanged, kLost, kLost},
        link_(frame_pointer_) {
    if (is_return_address) call();
  }

  uint32_t summary() const { return static_cast<uint32_t>(top_.offset); }
  bool is_lost() const { return top_ == kLost; }

  void call() {
    if (top_at_call_.kind != top_.kind || top_at_call_.offset < top_.offset) top_at_call_ = top_;
    link_.now = kLost;
  }

  // For an instruction that does not branch.
  void apply(const Effect& effect) {
    if (effect.kind == Kind::kMoveStack) {
      top_ = top_ + effect.amount;
    } else if (effect.kind == Kind::kPush) {
      copy({0, kStackPointer, 0, -kWord}, effect.source);
      top_ = top_ + -kWord;
    } else if (effect.kind == Kind::kPop) {
      pop(effect.target);
    } else if (effect.kind == Kind::kCopy) {
      copy(effect.target, effect.source);
    } else if (effect.kind == Kind::kAddress && effect.target.registers == kStackPointer) {
      top_ = spot_of(effect.source);
    } else if (effect.target.registers == (kStackPointer | kFramePointer)) {  // leave
      top_ = spot_of({0, kFramePointer});
      pop({kFramePointer});
    } else {
      copy({effect.target.registers}, {});
    }
  }

  // At a return. Nothing if the path has run past a call that never returns, into another function:
  // it then leaves with the stack as that call had it, or lower.
  std::optional<UnwindRow> row() const {
    if (top_.kind == top_at_call_.kind && top_.offset <= top_at_call_.offset) return std::nullopt;
    const Spot top = top_ + kPushedByCall;
    const auto where = [&](Spot spot) {
      if (spot == kUnchanged) return Where();
      return spot.kind == top.kind ? Where{Where::Kind::kAtTopOfFrame, 0, spot.offset - top.offset}
                                   : Where{Where::Kind::kElsewhere};
    };
    const bool is_fixed = top.kind == Spot::Kind::kFromStackPointer;
    const UnwindRow row{
        {Where::Kind::kSum, is_fixed ? kDwarfStackPointer : kDwarfFramePointer, top.offset},
        where(frame_pointer_.now),
        where(kLinkRegister != 0 ? link_.now : top_),
        {}};
    const bool is_whole = row.frame_pointer.kind != Where::Kind::kElsewhere &&
                          row.return_address.kind != Where::Kind::kElsewhere;
    return is_whole ? std::optional(row) : std::nullopt;
  }

 private:
  Spot spot_of(const Place& place) const {
    if (place.index != 0 || is_lost()) return kLost;
    if (place.base == kStackPointer) return top_ + place.offset;
    const bool is_known = place.base == kFramePointer && frame_pointer_.now == kUnchanged;
    return is_known ? Spot{Spot::Kind::kFromFramePointer, place.offset} : kLost;
  }

  void pop(const Place& target) {
    copy(target, {0, kStackPointer});
    if (!is_lost()) top_ = top_ + kWord;
  }

  void copy(const Place& target, const Place& source) {
    if ((target.registers & kStackPointer) != 0) top_ = spot_of({0, source.registers});
    const Spot from = spot_of(source);
    const Spot to = spot_of(target);
    for (const auto& [name, origin] :
         {std::pair(kFramePointer, &frame_pointer_), std::pair(kLinkRegister, &link_)}) {
      if ((source.registers & name) != 0 && to != kLost) origin->store(to);
      if ((target.registers & name) != 0) origin->load(from);
    }
  }

  // These have no initial values, so that a search pays only for the paths that it has.
  Spot top_;
  // The highest.
  Spot top_at_call_;
  Origin frame_pointer_;
  Origin link_;
};

using Path = Paths<Epilogue>::Path;

std::optional<UnwindRow> follow(Paths<Epilogue>& paths, Path& path) {
  auto& [address, epilogue] = path;
  while (!epilogue.is_lost()) {
    const std::optional<Effect> effect = paths.advance(path);
    if (!effect || effect->kind == Kind::kTrap) break;
    const uintptr_t destination = address + effect->amount;
    if (!effect->leaves_straight_code()) {
      epilogue.apply(*effect);
    } else if (effect->kind == Kind::kCall) {
      epilogue.call();
    } else if (effect->kind == Kind::kReturn || effect->way == Effect::Way::kThroughPointer) {
      return epilogue.row();
    } else if (effect->kind != Kind::kJump) {
      paths.defer(destination, epilogue);
    } else if (effect->way == Effect::Way::kDirect && paths.visit(destination, epilogue)) {
      address = destination;
    } else {
      break;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<UnwindRow> infer_row(CodeReader& code, uintptr_t address, bool is_return_address) {
  Paths<Epilogue> paths(code, kInstructionBudget);
  for (std::optional<Path> path = Path{address, Epilogue(is_return_address)}; path;
       path = paths.take_deferred())
    if (const std::optional<UnwindRow> row = follow(paths, *path)) return row;
  return std::nullopt;
}

}  // namespace cling::site
