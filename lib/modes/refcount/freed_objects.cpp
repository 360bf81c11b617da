#include "modes/refcount/freed_objects.h"

#include "modes/refcount/cards.h"
#include "modes/refcount/counts.h"
#include "os/context.h"
#include "os/stop_signal.h"

namespace cling::refcount {
namespace {

// A word of a stack is looked up three times, where a scan only filters it.
constexpr size_t kWorkPerStackByte = 8;
constexpr size_t kWorkPerThread = 512 * kKiB;

template <class Visit>
void for_each_condemned_run(const scan::RetiredSlots& slots, Visit visit) {
  // A range that has shrunk may have left pointers anywhere in its blocks.
  if (slots.is_wholly_condemned()) return visit(slots.bucket.extent());
  for (size_t word = 0; word < slots.bucket.word_count(); ++word)
    scan::for_each_run(slots.bucket, word, slots.condemned_in_word(word), visit);
}

void spare_referenced(scan::RetiredSlots& slots) {
  const heap::Bucket& bucket = slots.bucket;
  const size_t size = bucket.is_range() ? bucket.extent().size() : bucket.slot_size();
  for (size_t word = 0; word < bucket.word_count(); ++word) {
    for (uint64_t bits = slots.condemned_in_word(word); bits != 0; bits &= bits - 1) {
      const size_t index = word * heap::kSlotsPerWord + std::countr_zero(bits);
      if (counts::is_referenced(Extent::at(bucket.address_of_slot(index), size)))
        slots.spare(index);
    }
  }
}

}  // namespace

// The counts are read with the threads still stopped: opening a card lowers them, and leaves its
// pointers where they are.
std::optional<size_t> FreedObjects::mark_referenced() {
  [[maybe_unused]] const os::TagsIgnored tags{};
  size_t work = scan::stopped_thread_count() * kWorkPerThread;
  const bool has_seen_stacks = scan::for_each_stack([&](scan::Words words) {
    work += words.size_bytes() * kWorkPerStackByte;
    for (const uintptr_t word : words) {
      cards::hold(os::without_tag(word));
      mark(os::address_in(word));
    }
  });
  if (!has_seen_stacks) return std::nullopt;

  work += kCardSize * cards::close_all([&](scan::Words words) {
            for (const uintptr_t word : words) mark(os::address_in(word));
          });
  if (!shadow.is_complete()) return std::nullopt;

  for_each_condemned_bucket([](scan::RetiredSlots& slots) { spare_referenced(slots); });
  return work;
}

std::optional<FreedObjects::Batch> FreedObjects::release_unreferenced() {
  condemn_all();
  // A handler's barriers must not run while cards are being closed.
  const uint64_t mask = os::block_asynchronous_signals();
  std::optional<size_t> work;
  if (scan::stop_threads()) {
    work = mark_referenced();
    scan::resume_threads();
  }
  os::restore_signal_mask(mask);
  const Swept swept = RetiredSet::sweep(
      work.has_value(), [](scan::RetiredSlots& slots) { return release_condemned(slots); });
  return work ? std::optional(Batch{swept, *work}) : std::nullopt;
}

void FreedObjects::for_each_excluded(Callback<void(Extent)> visit) {
  shadow.for_each_mapping(visit);
}

scan::Target::Swept FreedObjects::sweep(bool complete) {
  return RetiredSet::sweep(complete, [](scan::RetiredSlots& slots) {
    for_each_condemned_run(slots, counts::reset);
    return release_condemned(slots);
  });
}

}  // namespace cling::refcount
