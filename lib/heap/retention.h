#pragma once

#include <cstddef>

namespace cling::heap {

// Decides how many bytes of wholly free ("hot") buckets a heap keeps. A freed page cannot serve
// another site, so keeping it saves a fault only if its own site comes back. Under the heap's lock.
class Retention {
 public:
  void activate(size_t bytes);
  void deactivate(size_t bytes) { active_ -= bytes; }
  void add_hot(size_t bytes) { hot_ += bytes; }
  void remove_hot(size_t bytes);
  // Pages that were discarded are needed again: the program works in cycles.
  void note_refault(size_t bytes);

  size_t hot_bytes() const { return hot_; }
  // The hot bytes that should go now.
  size_t excess() const;
  // Ends a period of about a second, and returns the hot bytes that were not needed in it.
  size_t end_period();

  // The heaps share a fixed allowance.
  static void set_heap_count(size_t count);

 private:
  // In buckets that are not wholly free, and the most that there has been.
  size_t active_ = 0;
  size_t peak_ = 0;
  size_t hot_ = 0;
  size_t least_hot_ = 0;
  // What refaults have added to the allowance.
  size_t credit_ = 0;
};

}  // namespace cling::heap
