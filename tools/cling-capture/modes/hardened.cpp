#include "modes/hardened/ranges.h"
#include "modes/hardened/slot_records.h"
#include "modes/modes.h"

namespace cling::capture {
namespace {

using hardened::RangeRecord;
using hardened::SlotRecords;
using heap::kSlotsPerWord;

// Leaves the slots whose records are live, and gives the sum of their sizes.
template <class Record>
size_t keep_live(Memory& memory, const SlotRecords* records, size_t count, Slots& slots) {
  std::array<Record, heap::kMostSlots> all{};
  memory.read(
      address_of(records) + sizeof *records + SlotRecords::kNeighboursEachSide * sizeof(Record),
      std::as_writable_bytes(std::span(all).first(count)));
  size_t bytes = 0;
  for (size_t word = 0; word < heap::Bucket::words_for(count); ++word) {
    const std::span<const Record, kSlotsPerWord> part(&all[word * kSlotsPerWord], kSlotsPerWord);
    // With no branch, so that the compiler can do many at once.
    uint32_t live = 0;
    uint32_t sizes = 0;
    for (const Record record : part) {
      live += SlotRecords::decode(record).is_live ? 1 : 0;
      sizes += record & std::numeric_limits<Record>::max() & (record >> (8 * sizeof record - 1));
    }
    if (live == heap::count_bits(slots[word])) {
      bytes += sizes;
      continue;
    }
    for (size_t index = 0; index < kSlotsPerWord; ++index) {
      const SlotRecords::Entry entry = SlotRecords::decode(part[index]);
      slots[word] &= ~(uint64_t{!entry.is_live} << index);
      bytes += (slots[word] >> index & 1) * entry.size;
    }
  }
  return bytes;
}

}  // namespace

// A slot that is taken and not live waits in a queue, or is a candidate for the next request.
void read_hardened(Memory& memory, const heap::Bucket& bucket, Contents& contents) {
  contents.delayed = contents.live;
  contents.requested_bytes = 0;
  const auto* range = memory.attached<RangeRecord>(bucket.attachments);
  if (const auto* records = memory.attached<SlotRecords>(bucket.attachments)) {
    const auto keep = SlotRecords::is_narrow(bucket.slot_size()) ? keep_live<SlotRecords::Narrow>
                                                                 : keep_live<SlotRecords::Wide>;
    contents.requested_bytes = keep(memory, records, bucket.slot_count, contents.live);
  } else if (range != nullptr && has_slot(contents.live, 0) &&
             memory.value<uint8_t>(CLING_MEMBER(RangeRecord, range, is_live)) != 0) {
    contents.requested_bytes = std::min<size_t>(memory.copy(range)->size, bucket.extent().size());
  } else {
    contents.live = {};
  }
  for (size_t word = 0; word < bucket.word_count(); ++word)
    contents.delayed[word] &= ~contents.live[word];
}

}  // namespace cling::capture
