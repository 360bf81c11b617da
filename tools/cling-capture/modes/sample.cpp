#include "modes/modes.h"
#include "modes/sample/slots.h"

namespace cling::capture {

void count_samples(Memory& memory, const Runtime& runtime, Ledger& ledger) {
  using Sampled = sample::Slots;
  const void* slots = runtime.layout.sampled_slots;
  if (slots == nullptr) return;
  const auto* by_page =
      pointer_to<const decltype(Sampled::slots_)>(CLING_MEMBER(Sampled, slots, slots_));
  uintptr_t previous = 0;
  for (size_t page = 0; page < Sampled::kAddressPages; ++page) {
    const auto address = memory.value<uintptr_t>(address_of(memory.element(by_page, page)));
    if (address == 0 || std::exchange(previous, address) == address) continue;
    const auto slot = memory.copy<Sampled::Slot>(address);
    const bool is_live = slot->object.life == guard::Life::kLive;
    const size_t resident = memory.target()
                                .resident_bytes(slot->object.pages)
                                .value_or(is_live ? slot->object.pages.size() : 0);
    (is_live ? ledger.memory.live : ledger.memory.free_slots) += resident;
    // Its pages say nothing of the sizes that the site's own slots have.
    if (!is_live) continue;
    ++ledger[slot->site].objects;
    ledger[slot->site].bytes += slot->object.size;
  }
}

}  // namespace cling::capture
