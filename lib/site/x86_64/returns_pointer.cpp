// Follows a new object's address forward from a call, down every path, looking for a `ret`.

#include <algorithm>
#include <array>

#include "site/code.h"
#include "site/imports.h"
#include "site/x86_64/pointer_holders.h"

namespace cling::site {
namespace {

constexpr size_t kInstructionBudget = 512;

class Search {
 public:
  bool run(uintptr_t return_address) {
    defer({return_address, {}});
    while (deferred_count_ > 0)
      if (follow(deferred_[--deferred_count_])) return true;
    return false;
  }

 private:
  struct Path {
    uintptr_t address;
    PointerHolders holders;
  };

  // Queues a branch target, unless the search has been there in the same state.
  void defer(const Path& path) {
    const auto mark = static_cast<uint32_t>(path.address * 0x9e3779b1U) ^ path.holders.summary();
    const auto seen_end = seen_.begin() + seen_count_;
    if (seen_count_ == seen_.size() || deferred_count_ == deferred_.size() ||
        std::find(seen_.begin(), seen_end, mark) != seen_end)
      return;
    seen_[seen_count_++] = mark;
    deferred_[deferred_count_++] = path;
  }

  // Whether the call or jump just decoded goes to memcpy or its like, perhaps through a PLT stub.
  // It decodes over that instruction.
  bool target_returns_first_argument() {
    uintptr_t slot = decoder_.target_slot();
    if (const uintptr_t stub = decoder_.direct_target(); stub != 0 && decoder_.decode(stub)) {
      if (decoder_.instruction().mnemonic == ZYDIS_MNEMONIC_ENDBR64 &&
          !decoder_.decode(decoder_.next_address()))
        return false;
      if (decoder_.instruction().mnemonic == ZYDIS_MNEMONIC_JMP) slot = decoder_.target_slot();
    }
    return slot != 0 && decoder_.bytes_from(slot, sizeof slot).size() == sizeof slot &&
           import_returns_first_argument(slot);
  }

  bool follow(Path path) {
    PointerHolders& holders = path.holders;
    while (budget_ > 0 && !holders.empty() && decoder_.decode(path.address)) {
      --budget_;
      path.address = decoder_.next_address();
      const ZydisDecodedInstruction& instruction = decoder_.instruction();
      const uintptr_t target = decoder_.direct_target();
      switch (instruction.meta.category) {
        case ZYDIS_CATEGORY_RET:
          return holders.in(kRax);
        case ZYDIS_CATEGORY_CALL:
          holders.apply_call(holders.in(kRdi) && target_returns_first_argument());
          break;
        case ZYDIS_CATEGORY_COND_BR:
          if (target != 0) defer({target, holders});
          break;
        case ZYDIS_CATEGORY_UNCOND_BR:
          if (target == 0) return holders.in(kRdi) && target_returns_first_argument();
          defer({target, holders});
          return false;
        // Padding and traps follow a call that does not return.
        case ZYDIS_CATEGORY_INTERRUPT:
        case ZYDIS_CATEGORY_SYSTEM:
          return false;
        default:
          if (instruction.mnemonic == ZYDIS_MNEMONIC_UD2) return false;
          holders.apply(decoder_);
      }
    }
    return false;
  }

  Decoder decoder_;
  size_t budget_ = kInstructionBudget;
  // Small, because this runs on the program's stack, which may be a coroutine's.
  std::array<Path, 16> deferred_;
  size_t deferred_count_ = 0;
  std::array<uint32_t, 96> seen_{};
  size_t seen_count_ = 0;
};

}  // namespace

bool returns_pointer(uintptr_t return_address) { return Search().run(return_address); }

}  // namespace cling::site
