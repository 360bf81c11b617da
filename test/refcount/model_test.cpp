// The counts, against a recount of every live word.

#include <gtest/gtest.h>

#include <cstring>
#include <map>
#include <random>
#include <vector>

#include "heap/central.h"
#include "modes/refcount/cards.h"
#include "modes/refcount/closing.h"
#include "modes/refcount/counts.h"
#include "modes/refcount/refcount.h"
#include "site/sites.h"
#include "support/options.h"

namespace cling::refcount {
namespace {

using Object = std::span<uintptr_t>;
using Counts = std::map<uintptr_t, unsigned>;

Mode& started_mode() {
  static Mode& mode = []() -> Mode& {
    options.mode = ModeName::kRefcount;
    heap::threads::start();
    return start();
  }();
  return mode;
}

Extent extent_of(Object words) { return Extent::at(address_of(words.data()), words.size_bytes()); }

// Does what an instrumented program would.
class Program {
 public:
  explicit Program(unsigned seed) : random_(seed) {}

  ~Program() {
    for (const Object object : objects_) mode_.release(object.data());
  }

  void step() {
    if (objects_.size() < 200) return allocate();
    switch (below(16)) {
      case 0:
        return release();
      case 1:
        return reallocate();
      case 2:
        return move();
      case 3:
        return clear();
      case 4:
        return store(below(1000));
      default:
        const Object target = any_object();
        return store(address_of(target.data()) + below(target.size_bytes() + 1));
    }
  }

  Counts recount() const {
    Counts counts;
    for (const Object object : objects_) {
      for (const uintptr_t word : object)
        if (word >= 1000) ++counts[align_down(word, kGranuleSize)];
    }
    return counts;
  }

 private:
  size_t below(size_t limit) { return random_() % limit; }
  size_t any_length() { return 1 + below(below(50) == 0 ? 6000 : 40); }
  Object& any_object() { return objects_[below(objects_.size())]; }
  Object any_part(Object object, size_t longest) {
    const size_t first = below(object.size());
    return object.subspan(first, 1 + below(std::min(longest, object.size() - first)));
  }

  void expect_unreferenced(Object fresh) const {
    const Extent extent = extent_of(fresh);
    for (const Object object : objects_) {
      const auto is_inside = [&](uintptr_t word) { return word - extent.begin <= extent.size(); };
      ASSERT_TRUE(std::ranges::none_of(object, is_inside)) << "a referenced object was reused";
    }
  }

  void allocate() {
    const size_t length = any_length();
    const Request request{.site = site_, .is_zeroed = true, .size = length * sizeof(uintptr_t)};
    const Object object(static_cast<uintptr_t*>(mode_.allocate(request)), length);
    expect_unreferenced(object);
    objects_.push_back(object);
  }

  void release() {
    std::swap(any_object(), objects_.back());
    mode_.release(objects_.back().data());
    objects_.pop_back();
  }

  void reallocate() {
    Object& object = any_object();
    const size_t length = any_length();
    const size_t kept = std::min(length, object.size());
    // Realloc drops whole granules. The odd word stays counted until the object is freed.
    if (kept < object.size()) fill(object.subspan(kept, 1));
    object = {static_cast<uintptr_t*>(mode_.reallocate(object.data(), length * sizeof(uintptr_t))),
              length};
    fill(object.subspan(kept));
  }

  void store(uintptr_t value) {
    uintptr_t& word = any_part(any_object(), 1)[0];
    cards::open_for_store(address_of(&word), sizeof(word));
    word = value;
  }

  void move() {
    const Object from = any_part(any_object(), 100);
    const Object to = any_part(any_object(), from.size());
    cards::open_all(extent_of(to));
    std::memmove(to.data(), from.data(), to.size_bytes());
  }

  void clear() { fill(any_part(any_object(), 100)); }

  static void fill(Object words) {
    cards::open_counted(extent_of(words));
    std::ranges::fill(words, 0);
  }

  Mode& mode_ = started_mode();
  const Site site_ = site::resolve_name(0, "model");
  std::mt19937 random_;
  std::vector<Object> objects_;
};

Closer::Progress close_cards(size_t budget) {
  static Closer closer;
  return closer.close(Candidates(), budget);
}

void add_counts(Extent objects, Counts& counts) {
  for (uintptr_t granule = objects.begin; granule < objects.end; granule += kGranuleSize) {
    const uint64_t word = counts::word_at(granule);
    if (const unsigned count = word >> counts::shift_of(granule) & counts::kSaturated)
      counts[granule] = count;
  }
}

Counts actual_counts() {
  while (!close_cards(1000).is_complete) {
  }
  Counts actual;
  heap::central::for_each_extent([&](Extent extent) {
    for (uintptr_t at = extent.begin; at < extent.end; at += kSheetSize)
      if (counts::is_referenced(Extent::at(at, kSheetSize)))
        add_counts(Extent::at(at, kSheetSize), actual);
  });
  return actual;
}

TEST(Model, CountsEqualARecount) {
  for (unsigned seed = 1; seed <= 4; ++seed) {
    SCOPED_TRACE(seed);
    {
      Program program(seed);
      for (int round = 0; round < 100; ++round) {
        for (int step = 0; step < 300; ++step) program.step();
        ASSERT_EQ(actual_counts(), program.recount());
      }
    }
    ASSERT_EQ(actual_counts(), Counts());
  }
}

TEST(Model, OnePauseClosesOnlyItsBudget) {
  started_mode();
  constexpr size_t kBudget = 2000;
  const std::vector<uintptr_t> words(kMiB);
  cards::open_all(Extent::at(address_of(words.data()), words.size() * sizeof(uintptr_t)));
  size_t closed = 0;
  for (Closer::Progress progress{.is_complete = false}; !progress.is_complete;) {
    progress = close_cards(kBudget);
    ASSERT_LE(progress.cards_read, 2 * kBudget);
    closed += progress.cards_read;
  }
  EXPECT_GE(closed, words.size() / cards::kWordsPerCard);
}

TEST(Model, CountSaturatesAndSparesItsNeighbours) {
  started_mode();
  const Extent object = Extent::at(uintptr_t{1} << 40, 3 * kGranuleSize);
  const uintptr_t middle = object.begin + kGranuleSize;
  for (int i = 0; i < 1000; ++i) counts::add(middle);
  for (int i = 0; i < 1000; ++i) counts::remove(middle);
  counts::remove(object.begin);
  Counts actual;
  add_counts(object, actual);
  EXPECT_EQ(actual, (Counts{{middle, counts::kSaturated}}));
}

}  // namespace
}  // namespace cling::refcount
