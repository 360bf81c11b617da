// A card is opened in three steps: its bit is set, its state goes to zero, and it enters the
// barriers' table. The thread may be stopped at any of them, and so keeps the card's address in a
// register or on its stack: see Closer::hold().

#include "modes/refcount/cards.h"

#include <algorithm>
#include <bit>
#include <span>

#include "modes/refcount/barrier_tables.h"
#include "modes/refcount/counts.h"
#include "modes/refcount/stacks.h"
#include "os/context.h"
#include "os/libc.h"
#include "support/health.h"
#include "support/options.h"
#include "support/sparse.h"

namespace cling::refcount {

CLING_SPARSE constinit barrier_tables::Table barrier_tables::limits{};
CLING_SPARSE constinit barrier_tables::Table barrier_tables::numbers{};
constinit Relaxed<bool> barrier_tables::has_numbers = false;

namespace cards {
namespace {

// Stores tend to go on into the next cards, and a barrier's call costs more than closing a card
// that was not needed.
constexpr size_t kLongestRun = 16;

// A thread adds to the backlog this much at a time.
constexpr int kInstalment = 128;
constinit thread_local int prepaid_cards = 0;

[[gnu::noinline]] void pay() {
  prepaid_cards += kInstalment;
  backlog += kInstalment;
  stacks::watch_for_exit();
}

// A count may lie anywhere, and waiting for it would be most of the cost of opening a card. So the
// latest granules to lose one wait here while it is fetched. Threads would fight over this, and
// their atomic operations wait anyway, so it is used only while there is one.
constexpr size_t kLateRemovals = 32;
constinit std::array<std::atomic<uintptr_t>, kLateRemovals> late_removals{};
constinit Relaxed<size_t> next_late_removal = 0;

[[gnu::always_inline]] inline void remove_soon(std::span<uintptr_t> granules) {
  for (const uintptr_t granule : granules) counts::prefetch(granule * kGranuleSize);
  if (os::is_single_threaded()) {
    size_t next = next_late_removal;
    for (uintptr_t& granule : granules) {
      std::atomic<uintptr_t>& place = late_removals[next++ % kLateRemovals];
      const uintptr_t due = place;
      if (replace(place, due, granule)) granule = due;
    }
    next_late_removal = next;
  }
  for (const uintptr_t granule : granules) counts::remove(granule * kGranuleSize);
}

// No barrier lets a store through before the state is zero, so if this thread makes it so, it has
// read the old values.
[[gnu::noinline]] void uncount_card(std::atomic<uint32_t>& state, uintptr_t card) {
  [[maybe_unused]] const os::TagsIgnored tags{};
  const auto* words = pointer_to<const std::atomic<uintptr_t>>(card);
  // Numbers and not addresses: left on the stack, those would pin their objects.
  std::array<uintptr_t, kWordsPerCard> granules;
  // Objects that were made one after another tend to be changed and freed so.
  __builtin_prefetch(words + 2 * kWordsPerCard);
  __builtin_prefetch(words + 2 * kWordsPerCard + kWordsPerCard / 2);
  const uint32_t before = state;
  size_t count = 0;
  uintptr_t sum = 0;
  for (uint32_t bits = before & kCounted; bits != 0; bits &= bits - 1)
    sum += granules[count++] = os::address_in(words[std::countr_zero(bits)]) / kGranuleSize;
  // If this fails, another thread or a signal handler has done the work.
  if (!replace(state, before, 0U) || checksum_of(sum) != (before & ~kCounted)) return;
  remove_soon(std::span(granules).first(count));
}

// Lets barriers pass the cards that follow an open one in its sheet, as far as they have no counted
// word. `card` may have a tag.
[[gnu::noinline]] void open_run(Region& region, uintptr_t card) {
  const size_t left = std::min(kLongestRun, kCardsPerSheet - card % kSheetSize / kCardSize);
  const std::atomic<uint32_t>* states = &region.card_at(card);
  size_t length = 1;
  while (length < left && states[length] == 0) ++length;
  std::atomic<uint32_t>& open = region.sheet_at(card).open;
  uint32_t bit = Sheet::bit_of(card);
  set_bits(open, (bit << length) - bit);
  prepaid_cards -= static_cast<int>(length - 1);

  // Only two cards are held at a time, so a batch may have closed the later ones.
  volatile uintptr_t held = 0;
  for (bool goes_on = true; goes_on; card += kCardSize) {
    held = card;
    bit <<= 1;
    goes_on = --length != 0 && (open & bit) != 0 && *++states == 0;
    barrier_tables::add(card, goes_on);
  }
  std::atomic_signal_fence(std::memory_order_seq_cst);
  held = 0;
  static_cast<void>(held);
}

// For a card that this thread holds. It may have a tag.
[[gnu::always_inline]] inline void open(uintptr_t card) {
  if (barrier_tables::has(card)) return;
  const uintptr_t address = os::without_tag(card);
  Region* region = stacks::is_in_first(address) ? nullptr : shadow.find_or_add(address);
  if (region == nullptr) return barrier_tables::add(card, false);

  std::atomic<uint32_t>& open = region->sheet_at(address).open;
  if ((open & Sheet::bit_of(address)) == 0) {
    set_bits(open, Sheet::bit_of(address));
    if (--prepaid_cards < 0) [[unlikely]]
      pay();
  }
  std::atomic_signal_fence(std::memory_order_seq_cst);
  region->flag_quire(address);
  if (std::atomic<uint32_t>& state = region->card_at(address); state != 0)
    uncount_card(state, address);
  else if (barrier_tables::has(card - kCardSize))
    return open_run(*region, card);
  barrier_tables::add(card, false);
}

[[gnu::noinline]] void hold_and_open(uintptr_t card) {
  volatile uintptr_t held = card;
  open(held);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  held = 0;
}

// Whether a card will need watching is not known before the options are.
[[gnu::always_inline]] inline bool note_barrier() {
  if (health.barrier_has_run != 0) [[likely]]
    return true;
  if (!options.mode) return false;
  health.barrier_has_run = 1;
  return true;
}

// Calls visit(state, card) for each card that `bytes` touches and that has counted words.
template <class Visit>
[[gnu::always_inline]] inline void for_each_counted(Extent bytes, Visit visit) {
  if (bytes.empty()) return;
  for (uintptr_t at = align_down(bytes.begin, kCardSize); at < bytes.end; at += kCardSize) {
    Region* region = shadow.find(at);
    if (region == nullptr)
      at = align_up(at + 1, Region::kSpan) - kCardSize;
    else if (region->card_at(at) != 0)
      visit(region->card_at(at), at);
  }
}

// The other words of a card stay watched if it is opened. Its hole will soon be filled anyway.
[[gnu::always_inline]] inline void uncount_words(Extent words) {
  for_each_counted(words, [words](std::atomic<uint32_t>& state, uintptr_t card) {
    const size_t first = (std::max(words.begin, card) - card) / kWordSize;
    const size_t end = std::min(words.end - card, kCardSize) / kWordSize;
    if (end - first == kWordsPerCard)
      uncount_card(state, card);
    else if ((state & ((1U << end) - (1U << first))) != 0)
      hold_and_open(card);
  });
}

}  // namespace

constinit std::atomic<size_t> backlog = 0;

// The barrier holds `address`, and with it both cards.
void open_for_store(uintptr_t address, size_t size) {
  if (!note_barrier()) return;
  const uintptr_t first = align_down(address, kCardSize);
  open(first);
  if (address + size <= first + kCardSize) return;
  hold_and_open(first + kCardSize);
  barrier_tables::add(first, true);
}

void open_by_number(uintptr_t number) {
  if (!note_barrier()) return;
  volatile uintptr_t held = number * kCardSize;
  hold_and_open(held);
  barrier_tables::add_number(held);
  for (size_t count = 1; count < kLongestRun; ++count) {
    held = held + kCardSize;
    if (!barrier_tables::has(held)) break;
    barrier_tables::add_number(held);
  }
  std::atomic_signal_fence(std::memory_order_seq_cst);
  held = 0;
}

void open_all(Extent bytes) {
  if (bytes.empty()) return;
  for (uintptr_t card = align_down(bytes.begin, kCardSize); card < bytes.end; card += kCardSize)
    if (!barrier_tables::has(card)) hold_and_open(card);
}

void finish_removals() {
  for (std::atomic<uintptr_t>& place : late_removals)
    if (place != 0) counts::remove(place.exchange(0) * kGranuleSize);
}

void open_counted(Extent bytes) {
  for_each_counted(bytes, [](auto&, uintptr_t card) { hold_and_open(card); });
}

void uncount(Extent words) { uncount_words(words); }

void drop_any_pointers(Extent words) {
  uncount_words(words);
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

}  // namespace cards
}  // namespace cling::refcount
