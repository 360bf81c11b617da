#include "modes/refcount/cards.h"

#include <algorithm>
#include <cstring>

#include "heap/block_map.h"
#include "modes/refcount/counts.h"
#include "os/context.h"
#include "os/pages.h"
#include "os/safe_read.h"
#include "os/threads.h"
#include "support/health.h"
#include "support/meta_heap.h"
#include "support/options.h"
#include "support/sparse.h"

// A cache: a card that is here is open, but an open card may have lost its slot to another.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
CLING_SPARSE [[gnu::visibility(
    "default")]] constinit std::array<std::atomic<uintptr_t>, cling::refcount::kOpenCardSlots>
    __cling_v1_open_cards{};

namespace cling::refcount::cards {
namespace {

constexpr size_t kCardsPerSheet = kSheetSize / kCardSize;
constexpr size_t kCardsOpenedTogether = 4;

// A card's state is the bitmap of its counted words, a checksum of those words, and two flags.
// Code without barriers may overwrite a counted word, and taking the new value out of the counts
// would rob another object of a reference. The checksum turns that into a leak.
constexpr uint32_t kOpen = 1U << kWordsPerCard;
constexpr uint32_t kHeld = kOpen << 1;
constexpr uint32_t kChecksum = ~(kCounted | kOpen | kHeld);

uint32_t checksum_of(uintptr_t sum_of_granules) {
  return static_cast<uint32_t>(sum_of_granules * 0x9e3779b97f4a7c15U >> 32) & kChecksum;
}

// The kernel maps nothing else this near the main thread's stack, which each batch reads anyway.
constexpr size_t kMainStackReach = 8 * kMiB;
constinit uintptr_t main_stack_top = 0;

// Guarded by scan::lock(). It lies in the meta-heap, where no scan reads it.
using Sheet = std::array<uintptr_t, kSheetSize / kWordSize>;
constinit Sheet* sheet_copy = nullptr;

std::atomic<uintptr_t>& slot_of(uintptr_t card) {
  return __cling_v1_open_cards[card % kOpenCardSlots];
}

// Takes the words with bits in `which` out of the counts, and sets `flags`. No barrier lets a store
// through before the state has changed, so if this thread changes it, it has read the old values.
[[gnu::noinline]] void uncount(std::atomic<uint32_t>& state, uintptr_t card_address, uint32_t which,
                               uint32_t flags) {
  [[maybe_unused]] const os::TagsIgnored tags{};
  const auto* words = pointer_to<const std::atomic<uintptr_t>>(card_address);
  // Numbers and not addresses: left on the stack, those would pin their objects.
  std::array<uintptr_t, kWordsPerCard> granules;
  for (;;) {
    const uint32_t before = state;
    size_t count = 0;
    uintptr_t dropped = 0;
    uintptr_t kept = 0;
    for (uint32_t bits = before & which; bits != 0; bits &= bits - 1)
      dropped += granules[count++] = os::address_in(words[std::countr_zero(bits)]) / kGranuleSize;
    for (uint32_t bits = before & kCounted & ~which; bits != 0; bits &= bits - 1)
      kept += os::address_in(words[std::countr_zero(bits)]) / kGranuleSize;

    const bool is_intact = checksum_of(dropped + kept) == (before & kChecksum);
    const uint32_t rest = is_intact ? (before & kCounted & ~which) | checksum_of(kept) : 0;
    if (!replace(state, before, rest | (before & kOpen) | flags)) continue;
    while (is_intact && count > 0) counts::remove(granules[--count] * kGranuleSize);
    return;
  }
}

// Calls visit(state, card's address) for each card that `bytes` touches and that has counted words.
template <class Visit>
[[gnu::always_inline]] inline void for_each_counted(Extent bytes, Visit visit) {
  for (uintptr_t at = align_down(bytes.begin, kCardSize); at < bytes.end; at += kCardSize) {
    Region* region = shadow.find(at);
    if (region == nullptr)
      at = align_up(at + 1, Region::kSpan) - kCardSize;
    else if ((region->card_at(at) & kCounted) != 0)
      visit(region->card_at(at), at);
  }
}

// Stores tend to go on into the next cards, and a barrier's call costs more than closing a card
// that was not needed. Not for a thread that can be stopped: it does not hold these cards. With
// no other thread, the orders are for a signal handler.
void open_empty_neighbours(Region& region, uintptr_t card) {
  const uintptr_t first = align_down(card, kCardsOpenedTogether);
  std::atomic<uint32_t>* states = &region.card_at(first << kCardShift);
  uint32_t all = 0;
#pragma GCC unroll 4
  for (size_t index = 0; index < kCardsOpenedTogether; ++index) all |= states[index];
  if ((all & kCounted) != 0) return;
#pragma GCC unroll 4
  for (size_t index = 0; index < kCardsOpenedTogether; ++index) {
    states[index].store(kOpen, std::memory_order_relaxed);
    slot_of(first + index).store(first + index, std::memory_order_release);
  }
}

// Since its last store a sheet may have been unmapped or protected, unless it lies among small
// objects. Null if it cannot be read.
const uintptr_t* read_sheet(uintptr_t address, os::SafeReader& reader) {
  const heap::Bucket* bucket = heap::block_map.find(address);
  if (bucket != nullptr && (bucket->slot_size() < kSheetSize || os::is_readable(address)))
    return pointer_to<const uintptr_t>(address);
  const bool is_read =
      sheet_copy != nullptr &&
      reader.read(address, std::as_writable_bytes(std::span(*sheet_copy))) == kSheetSize;
  return is_read ? sheet_copy->data() : nullptr;
}

// Counts a card's pointers, and returns its state as a closed one.
uint32_t count(const uintptr_t* words, const PointerSearch& search) {
  uint32_t counted = search.find_in_card(words);
  uintptr_t sum = 0;
  for (uint32_t bits = counted; bits != 0; bits &= bits - 1) {
    const uintptr_t word = os::address_in(words[std::countr_zero(bits)]);
    if (heap::block_map.find(word) == nullptr) {
      counted ^= bits & -bits;
      continue;
    }
    counts::add(word);
    sum += word / kGranuleSize;
  }
  return counted | checksum_of(sum);
}

// `words` is what the sheet holds, or null. The loads and stores are relaxed: the stop orders them.
size_t close_sheet(Region& region, uintptr_t address, const uintptr_t* words,
                   Callback<void(scan::Words)> visit_held) {
  const PointerSearch search;
  const std::span<std::atomic<uint32_t>, kCardsPerSheet> states(&region.card_at(address),
                                                                kCardsPerSheet);
  uint32_t open_cards = 0;
#pragma GCC unroll 32
  for (size_t index = 0; index < kCardsPerSheet; ++index)
    open_cards |= (states[index].load(std::memory_order_relaxed) / kOpen % 2) << index;

  size_t closed = 0;
  for (; open_cards != 0; open_cards &= open_cards - 1) {
    const size_t offset = std::countr_zero(open_cards) * kCardSize;
    std::atomic<uint32_t>& state = states[offset / kCardSize];
    const uint32_t before = state.load(std::memory_order_relaxed);
    if ((before & kHeld) != 0) {
      state.store(before & ~kHeld, std::memory_order_relaxed);
      region.flag_sheet(address);
      if (words != nullptr) visit_held({words + offset / kWordSize, kWordsPerCard});
      continue;
    }
    state.store(words == nullptr ? 0 : count(words + offset / kWordSize, search),
                std::memory_order_relaxed);
    const uintptr_t card = (address + offset) >> kCardShift;
    slot_of(card).store(0, std::memory_order_relaxed);
    ++closed;
  }
  return closed;
}

}  // namespace

void start() {
  main_stack_top = align_up(os::main_stack_top(), kCardSize);
  sheet_copy = meta_heap::create_zeroed_array<Sheet>(1, kCardSize);
  shadow.start();
}

// The order matters to a thread that is stopped here: hold() acts on the state, and flags the sheet
// itself. A plain store is enough, because a card that this thread holds can only become open.
// Both stores release: whoever finds the card open may overwrite what uncount() has read. They pair
// with the loads of the state here, and of the slot in open_all() and in the plugin's barrier.
void open(uintptr_t card) {
  // Whether this card will need watching is not known yet.
  if (!options.mode) [[unlikely]]
    return;
  // The barrier looks for the number as it made it, with any tag.
  const uintptr_t address = os::without_tag(card << kCardShift);
  Region* region =
      main_stack_top - address <= kMainStackReach ? nullptr : shadow.find_or_add(address);
  if (region != nullptr) {
    std::atomic<uint32_t>& state = region->card_at(address);
    if ((state & kCounted) != 0)
      uncount(state, address, kCounted, kOpen);
    else
      state.store(kOpen, std::memory_order_release);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    region->flag_sheet(address);
    if (os::is_single_threaded()) open_empty_neighbours(*region, card);
  }
  slot_of(card).store(card, std::memory_order_release);
}

void open_for_barrier(uintptr_t card) {
  if (health.barrier_has_run == 0) [[unlikely]]
    health.barrier_has_run = 1;
  open(card);
}

void open_all(Extent bytes) {
  if (bytes.empty()) return;
  for (uintptr_t at = align_down(bytes.begin, kCardSize); at < bytes.end; at += kCardSize) {
    if (slot_of(at >> kCardShift) == at >> kCardShift) continue;
    // On the stack, the address holds the card while it is being opened.
    const volatile uintptr_t held = at;
    open(held >> kCardShift);
  }
}

void open_counted(Extent bytes) {
  if (bytes.empty()) return;
  for_each_counted(bytes, [](auto&, uintptr_t card) { open_all(Extent::at(card, 1)); });
}

void drop_any_pointers(Extent words) {
  for_each_counted(words, [words](std::atomic<uint32_t>& state, uintptr_t card) {
    const size_t first = (std::max(words.begin, card) - card) / kWordSize;
    const size_t end = std::min(words.end - card, kCardSize) / kWordSize;
    const uint32_t which = (1U << end) - (1U << first);
    if ((state & which) != 0) uncount(state, card, which, 0);
  });
  // Even those that were not counted: a neighbour's store may yet have this card counted. A card
  // that has none is not written, since its page may never have been.
  const PointerSearch search;
  const Extent whole = words.inner(kCardSize);
  if (whole.empty()) return search.clear(words);
  search.clear({words.begin, whole.begin});
  for (uintptr_t card = whole.begin; card < whole.end; card += kCardSize) {
    if (search.find_in_card(pointer_to<uintptr_t>(card)) != 0)
      search.clear(Extent::at(card, kCardSize));
  }
  search.clear({whole.end, words.end});
}

void hold(uintptr_t address) {
  for (const uintptr_t at : {address, address + kCardSize}) {
    Region* region = shadow.find(at);
    if (region == nullptr || (region->card_at(at) & kOpen) == 0) continue;
    // Relaxed: the stop orders it.
    region->card_at(at).store(region->card_at(at) | kHeld, std::memory_order_relaxed);
    region->flag_sheet(at);
  }
}

size_t close_all(Callback<void(scan::Words)> visit_held) {
  os::SafeReader reader;
  size_t closed = 0;
  shadow.for_each_region([&](Region& region) {
    const std::span sheets(region.sheets);
    for (size_t sheet = 0; sheet < sheets.size(); ++sheet) {
      const void* flag = std::memchr(&sheets[sheet], 1, sheets.size() - sheet);
      if (flag == nullptr) break;
      sheet = address_of(flag) - address_of(sheets.data());
      sheets[sheet] = 0;
      const uintptr_t address = region.number * Region::kSpan + sheet * kSheetSize;
      closed += close_sheet(region, address, read_sheet(address, reader), visit_held);
    }
  });
  return closed;
}

void for_each_watched_word(Callback<void(uintptr_t place, uintptr_t value)> visit) {
  os::SafeReader reader;
  shadow.for_each_region([&](Region& region) {
    const Extent span = Extent::at(region.number * Region::kSpan, Region::kSpan);
    for (uintptr_t sheet = span.begin; sheet < span.end; sheet += kSheetSize) {
      const std::span states(&region.card_at(sheet), kCardsPerSheet);
      if (std::ranges::all_of(states, [](uint32_t state) { return state == 0; })) continue;
      const uintptr_t* words = read_sheet(sheet, reader);
      for (size_t index = 0; words != nullptr && index < kSheetSize / kWordSize; ++index) {
        if ((states[index / kWordsPerCard] & (kOpen | 1U << index % kWordsPerCard)) != 0)
          visit(sheet + index * kWordSize, os::address_in(words[index]));
      }
    }
  });
}

}  // namespace cling::refcount::cards
