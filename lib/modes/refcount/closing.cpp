#include "modes/refcount/closing.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "heap/block_map.h"
#include "modes/refcount/barrier_tables.h"
#include "modes/refcount/counts.h"
#include "os/context.h"
#include "os/pages.h"

namespace cling::refcount {

using cards::kWordSize;
using cards::kWordsPerCard;

// Its loads and stores are relaxed: the stop orders them.
class Closer::Pass {
 public:
  Pass(Closer& closer, const Candidates& candidates, size_t budget)
      : closer_(closer), candidates_(candidates), budget_(budget) {}

  Progress run() {
    shadow.for_each_region([this](Region& region) { gather_region(region); });
    read_sheets();
    apply_pointers();
    return progress_;
  }

 private:
  void gather_region(Region& region) {
    const std::span flags(region.quires);
    for (size_t quire = 0; quire < flags.size() && progress_.is_complete; ++quire) {
      if (flags[quire] == 0) {
        const void* flag = std::memchr(&flags[quire], 1, flags.size() - quire);
        if (flag == nullptr) return;
        quire = address_of(flag) - address_of(flags.data());
      }
      progress_.is_complete = counted_ < budget_;
      if (!progress_.is_complete) return;
      flags[quire] = 0;
      const uintptr_t first = region.number * Region::kSpan + quire * kQuireSize;
      const Sheet* sheets = &region.sheet_at(first);
      uint32_t wanted = 0;
#pragma GCC unroll 16
      for (size_t index = 0; index < kQuireSize / kSheetSize; ++index)
        wanted |= (sheets[index].open.load(std::memory_order_relaxed) != 0 ? 1U : 0U) << index;
      for (; wanted != 0; wanted &= wanted - 1)
        gather_sheet(region, first + std::countr_zero(wanted) * kSheetSize);
    }
  }

  void gather_sheet(Region& region, uintptr_t sheet) {
    closer_.sheets_[sheet_count_++] = sheet;
    __builtin_prefetch(&region.candidates_at(sheet));
    uint32_t open = region.sheet_at(sheet).open.load(std::memory_order_relaxed);
    for (; open != 0; open &= open - 1, ++card_count_) {
      const uintptr_t card = sheet + std::countr_zero(open) * kCardSize;
      __builtin_prefetch(&region.card_at(card));
      __builtin_prefetch(pointer_to(card));
      __builtin_prefetch(pointer_to(card + kCardSize / 2));
    }
    if (card_count_ >= kCardsAtOnce) read_sheets();
  }

  [[gnu::noinline]] void read_sheets() {
    for (const uintptr_t sheet : std::span(closer_.sheets_).first(std::exchange(sheet_count_, 0))) {
      close_sheet(*shadow.find(sheet), sheet, closer_.read_sheet(sheet, reader_));
      if (std::max(mark_count_, count_count_) >= kPointersAtOnce) apply_pointers();
    }
    progress_.cards_read += std::exchange(card_count_, 0);
  }

  // `contents` is what the sheet holds, or null.
  [[gnu::always_inline]] void close_sheet(Region& region, uintptr_t address,
                                          const uintptr_t* contents) {
    static constexpr std::array<uintptr_t, kWordsPerCard> kUnreadable alignas(kCardSize){};
    const PointerSearch search;
    Sheet& sheet = region.sheet_at(address);
    const uint32_t held = std::exchange(sheet.held, 0);
    uint32_t kept = 0;
    uintptr_t* to_mark = &closer_.to_mark_[mark_count_];
    uintptr_t* to_count = &closer_.to_count_[count_count_];
    for (uint32_t open = sheet.open.load(std::memory_order_relaxed); open != 0; open &= open - 1) {
      const size_t offset = std::countr_zero(open) * kCardSize;
      const uintptr_t card = address + offset;
      const uintptr_t* words = contents ? contents + offset / kWordSize : kUnreadable.data();
      uint32_t found = search.find_in_card(words);
      // A card with a candidate is about to get a new object, whose first store would open it
      // again.
      if ((held & open & -open) != 0 || Candidates::are_in_card(region, card)) {
        kept |= open & -open;
        for (; found != 0; found &= found - 1)
          *to_mark++ = os::address_in(words[std::countr_zero(found)]);
        continue;
      }
      barrier_tables::remove(card);
      ++counted_;
      // If it has a state still, its opening came to nothing.
      std::atomic<uint32_t>& state = region.card_at(card);
      if (found != 0 && state.load(std::memory_order_relaxed) == 0)
        state.store(gather_pointers(words, found, to_count), std::memory_order_relaxed);
    }
    mark_count_ = to_mark - closer_.to_mark_.data();
    count_count_ = to_count - closer_.to_count_.data();
    sheet.open.store(kept, std::memory_order_relaxed);
    if (kept != 0) region.flag_quire(address);
  }

  // Returns the card's state as a closed one.
  [[gnu::always_inline]] static uint32_t gather_pointers(const uintptr_t* words, uint32_t found,
                                                         uintptr_t*& next) {
    uintptr_t sum = 0;
    for (uint32_t bits = found; bits != 0; bits &= bits - 1) {
      const uintptr_t word = os::address_in(words[std::countr_zero(bits)]);
      if (heap::block_map.find(word) == nullptr) [[unlikely]] {
        found ^= bits & -bits;
        continue;
      }
      *next++ = word;
      counts::prefetch(word);
      sum += word / kGranuleSize;
    }
    return found | cards::checksum_of(sum);
  }

  [[gnu::noinline]] void apply_pointers() {
    const Candidates& candidates = candidates_;
    for (const uintptr_t word : std::span(closer_.to_mark_).first(std::exchange(mark_count_, 0)))
      candidates.mark(word);
    counted_ += count_count_;
    for (const uintptr_t word :
         std::span(closer_.to_count_).first(std::exchange(count_count_, 0))) {
      counts::add(word);
      candidates.mark(word);
    }
  }

  Closer& closer_;
  const Candidates& candidates_;
  const size_t budget_;
  const os::TagsIgnored tags_;
  os::SafeReader reader_;
  Progress progress_;
  size_t counted_ = 0;
  // What waits in the closer's arrays.
  size_t sheet_count_ = 0;
  size_t card_count_ = 0;
  size_t mark_count_ = 0;
  size_t count_count_ = 0;
};

void Closer::hold(uintptr_t address) {
  for (const uintptr_t at : {address, address + kCardSize}) {
    Region* region = shadow.find(at);
    if (region == nullptr || (region->sheet_at(at).open & Sheet::bit_of(at)) == 0) continue;
    region->sheet_at(at).held |= Sheet::bit_of(at);
    // The thread may have been stopped before it could.
    region->flag_quire(at);
  }
}

Closer::Progress Closer::close(const Candidates& candidates, size_t budget) {
  cards::finish_removals();
  const Progress progress = Pass(*this, candidates, budget).run();
  const size_t backlog = cards::backlog;
  cards::backlog = progress.is_complete ? 0 : backlog - std::min(backlog, progress.cards_read);
  return progress;
}

// Since its last store a sheet may have been unmapped or protected, unless it lies among small
// objects. Null if it cannot be read.
const uintptr_t* Closer::read_sheet(uintptr_t address, os::SafeReader& reader) {
  const heap::Bucket* bucket = heap::block_map.find(address);
  if (bucket != nullptr && (bucket->slot_size() < kSheetSize || os::is_readable(address)))
    return pointer_to<const uintptr_t>(address);
  const bool is_read =
      reader.read(address, std::as_writable_bytes(std::span(sheet_copy_))) == kSheetSize;
  return is_read ? sheet_copy_.data() : nullptr;
}

void Closer::for_each_watched_word(Callback<void(uintptr_t place, uintptr_t value)> visit) {
  os::SafeReader reader;
  shadow.for_each_region([&](Region& region) {
    const Extent span = Extent::at(region.number * Region::kSpan, Region::kSpan);
    for (uintptr_t sheet = span.begin; sheet < span.end; sheet += kSheetSize) {
      const std::span states(&region.card_at(sheet), kCardsPerSheet);
      const uint32_t open = region.sheet_at(sheet).open;
      if (open == 0 && std::ranges::all_of(states, [](uint32_t state) { return state == 0; }))
        continue;
      const uintptr_t* words = read_sheet(sheet, reader);
      for (size_t index = 0; words != nullptr && index < kWordsPerSheet; ++index) {
        const size_t card = index / kWordsPerCard;
        if (((open >> card | states[card] >> index % kWordsPerCard) & 1) != 0)
          visit(sheet + index * kWordSize, os::address_in(words[index]));
      }
    }
  });
}

}  // namespace cling::refcount
