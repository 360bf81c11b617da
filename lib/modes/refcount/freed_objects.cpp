#include "modes/refcount/freed_objects.h"

#include "modes/refcount/counts.h"
#include "modes/refcount/stacks.h"
#include "os/context.h"
#include "os/stop_signal.h"
#include "scan/scanner.h"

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

}  // namespace

void FreedObjects::start() { closer_ = meta_heap::create_zeroed_array<Closer>(1); }

// The program goes on meanwhile. A count falls only when a card opens, and rises only when one is
// closed; the stop that follows reads every card that is open.
[[gnu::noinline]] void FreedObjects::find_candidates() {
  cards::finish_removals();
  condemn_all();
  for_each_condemned_bucket([this](scan::RetiredSlots& slots) {
    const heap::Bucket& bucket = slots.bucket;
    const size_t size = bucket.is_range() ? bucket.extent().size() : bucket.slot_size();
    for (size_t word = 0; word < bucket.word_count(); ++word) {
      if (const uint64_t bits = slots.condemned_in_word(word))
        counts::prefetch(
            bucket.address_of_slot(word * heap::kSlotsPerWord + std::countr_zero(bits)));
    }
    for (size_t word = 0; word < bucket.word_count(); ++word) {
      for (uint64_t bits = slots.condemned_in_word(word); bits != 0;) {
        const int first = std::countr_zero(bits);
        const int length = std::countr_one(bits >> first);
        bits &= bits + (uint64_t{1} << first);
        size_t index = word * heap::kSlotsPerWord + first;
        const Extent run = Extent::at(bucket.address_of_slot(index), length * size);
        if (!counts::is_referenced(run)) [[likely]] {
          candidates_.add(run);
          continue;
        }
        for (uintptr_t at = run.begin; at < run.end; at += size, ++index) {
          const Extent object = Extent::at(at, size);
          counts::is_referenced(object) ? slots.spare(index) : candidates_.add(object);
        }
      }
    }
  });
}

std::optional<FreedObjects::Batch> FreedObjects::read_stacks_and_cards(size_t budget) {
  [[maybe_unused]] const os::TagsIgnored tags{};
  size_t work = scan::stopped_thread_count() * kWorkPerThread;
  const bool has_seen_stacks = scan::for_each_stack([&](scan::Words words) {
    work += words.size_bytes() * kWorkPerStackByte;
    for (const uintptr_t word : words) {
      Closer::hold(os::without_tag(word));
      candidates_.mark(os::address_in(word));
    }
  });
  if (!has_seen_stacks) return std::nullopt;
  stacks::forget_later_ones();
  const Closer::Progress progress = closer_->close(candidates_, budget);
  if (!shadow.is_complete()) return std::nullopt;
  return Batch{progress.is_complete, {}, work, progress.cards_read * kCardSize};
}

std::optional<FreedObjects::Batch> FreedObjects::close_cards(size_t budget) {
  if (closer_ == nullptr || !scan::stop_threads()) return std::nullopt;
  // A handler's barriers must not run while cards are being closed.
  const uint64_t mask = os::block_asynchronous_signals();
  const std::optional<Batch> batch = read_stacks_and_cards(budget);
  os::restore_signal_mask(mask);
  scan::resume_threads();
  return batch;
}

std::optional<FreedObjects::Batch> FreedObjects::release_unreferenced(size_t budget) {
  find_candidates();
  scan::wipe_dead_frames();
  std::optional<Batch> batch = close_cards(budget);
  const Swept swept = RetiredSet::sweep(batch && batch->is_complete, [&](auto& slots) {
    candidates_.remove_all_in(slots.bucket.extent());
    const size_t count = release_condemned(slots);
    if (batch && count != 0) ++batch->relieved_buckets;
    return count;
  });
  if (batch) batch->swept = swept;
  return batch;
}

void FreedObjects::for_each_watched_word(Callback<void(uintptr_t, uintptr_t)> visit) const {
  if (closer_ != nullptr) closer_->for_each_watched_word(visit);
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
