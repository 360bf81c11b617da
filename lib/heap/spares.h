// Buckets with free slots that no cursor is on, and how their pages go back.
#pragma once

#include <array>

#include "heap/retention.h"

namespace cling::heap {

// One holder's spares of one site and size class. Those that need no new page are used first.
struct Stock {
  using enum Bucket::State;

  // These go by the bucket's state, which is kPartial, kSwept or kHot.
  void add(Bucket& bucket) {
    bucket.state == kHot ? idle.push_front(bucket) : list_of(bucket).push_back(bucket);
  }
  void remove(Bucket& bucket) { list_of(bucket).remove(bucket); }
  Bucket* best() const { return partial.empty() ? idle.front() : partial.front(); }
  BucketList& list_of(const Bucket& bucket) {
    const Bucket::State state = bucket.state;
    return state == kHot || (state == kSwept && bucket.lacks_pages()) ? idle : partial;
  }

  // Oldest first, so that free slots have time to gather.
  BucketList partial;
  // Hot buckets, newest first, and then those that have lost pages.
  BucketList idle;
};

// A range on `list` with at least `size` bytes and this alignment, or null. It looks at a few, and
// moves those that do not fit to the back.
Bucket* find_fit(BucketList& list, size_t size, size_t alignment);

// Which pages should go back, counted down as they do.
struct Goal {
  // Hot buckets that retention counts as such, or all the other spares.
  enum Queue : uint8_t { kHot, kOthers };

  bool is_met() const { return bytes == 0 || visits == 0; }
  void note_returned(size_t count) {
    bytes -= std::min(bytes, count);
    returned += count;
  }

  Queue queue;
  retention::Stamp cutoff;
  size_t bytes = SIZE_MAX;
  size_t visits = SIZE_MAX;
  size_t returned = 0;
};

// The spares of one holder that may have free pages, oldest first. Under the holder's lock.
class Spares {
 public:
  // Whether retention counts its hot buckets.
  constexpr explicit Spares(bool counts_hot) : counts_hot_(counts_hot) {}

  // A bucket's state and resident size stay as they are in between.
  void add(Bucket& bucket);
  void remove(Bucket& bucket);
  // For a bucket that has been used again, and takes this state.
  void renew(Bucket& bucket, Bucket::State state);
  size_t bytes() const { return bytes_; }

  // A hint that needs no lock.
  bool could_serve(const Goal& goal) const {
    const Queue& queue = queues_[goal.queue];
    return queue.has_any && !goal.is_met() && retention::is_no_later(queue.oldest, goal.cutoff);
  }
  // Works towards the goal. `withdraw` takes a bucket off its lists and out of this. `file` gets it
  // back as kShelved, or as kSwept if it has a live slot.
  void reclaim(Goal& goal, Callback<void(Bucket&)> withdraw, Callback<void(Bucket&)> file);

  // See validate.h.
  void validate(const ThreadHeap* holder) const;

 private:
  void reclaim_batch(Goal& goal, Callback<void(Bucket&)> withdraw, Callback<void(Bucket&)> file);
  struct Queue {
    void publish();

    BucketQueue buckets;
    Relaxed<retention::Stamp> oldest = 0;
    Relaxed<bool> has_any = false;
  };

  Goal::Queue queue_of(const Bucket& bucket) const;

  std::array<Queue, 2> queues_{};
  size_t bytes_ = 0;
  bool counts_hot_;
};

}  // namespace cling::heap
