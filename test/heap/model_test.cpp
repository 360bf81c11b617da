// Random operations, checked against a ledger of who ever owned each address. Threads keep private
// journals and meet only to pass objects, since a shared lock would hide races from the sanitizer.
// To try other sequences: --gtest_shuffle --gtest_repeat=N, and --gtest_random_seed=N to replay.

#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <random>

#include "harness.h"
#include "heap/census.h"
#include "heap/commons.h"
#include "heap/validate.h"

namespace cling::heap {
namespace {

// What was handed out once.
struct Entry {
  Extent extent;
  Site site;
};

class Ledger {
 public:
  // Addresses are either new, or were the same site's, in an object that started at the same place.
  testing::AssertionResult record(Entry entry) {
    Entry& known = by_start_.try_emplace(entry.extent.begin, entry).first->second;
    if (known.site != entry.site) return testing::AssertionFailure() << "an address changed site";
    known.extent.end = std::max(known.extent.end, entry.extent.end);
    const auto at = by_start_.find(entry.extent.begin);
    if ((at != by_start_.begin() && std::prev(at)->second.extent.end > known.extent.begin) ||
        (std::next(at) != by_start_.end() && std::next(at)->first < known.extent.end))
      return testing::AssertionFailure() << "an object overlaps an earlier one at another offset";
    return testing::AssertionSuccess();
  }

  size_t addresses() const { return by_start_.size(); }

 private:
  std::map<uintptr_t, Entry> by_start_;
};

// A live object, with marks spread over all of its usable bytes.
struct Live {
  unsigned char* bytes;
  size_t usable;
  Site site;
  unsigned char mark;

  template <class Visit>
  void for_each_mark(Visit visit) const {
    for (size_t offset = 0; offset < usable; offset += 1 + usable / 8) visit(offset);
    visit(usable - 1);
  }
  void paint() const {
    for_each_mark([this](size_t offset) { bytes[offset] = mark; });
  }
  bool is_intact(size_t length = SIZE_MAX) const {
    bool intact = true;
    for_each_mark([&](size_t offset) { intact &= offset >= length || bytes[offset] == mark; });
    return intact;
  }
};

struct World {
  std::vector<Site> sites;
  // Objects on their way from one thread to another.
  std::array<std::atomic<Live*>, 64> mailboxes{};
};

// The objects of one thread after another.
class Actor {
 public:
  Actor(World& world, unsigned seed) : world_(world), random_(seed) {}

  // A burst favours one site and either growth or decline, so that buckets fill and empty.
  void run_bursts(int count) {
    for (; count > 0 && !testing::Test::HasFailure(); --count) {
      const Site favourite = any_site();
      const bool grows = live_.size() < below(1500);
      for (size_t steps = below(600); steps > 0; --steps) step(favourite, grows);
      if (below(10) == 0) reclaim::trim();
      if (below(3) == 0) {
        Goal goal{Goal::kOthers, retention::now(), below(kMiB)};
        threads::for_each_heap([&](ThreadHeap& heap) { heap.reclaim(goal); });
        commons::reclaim(goal);
      }
    }
  }

  void free_everything() {
    for (std::atomic<Live*>& mailbox : world_.mailboxes)
      if (Live* received = mailbox.exchange(nullptr)) live_.emplace_back(received);
    while (!live_.empty()) free_one();
  }

  const std::vector<std::unique_ptr<Live>>& live() const { return live_; }
  std::vector<Entry> take_journal() { return std::exchange(journal_, {}); }

 private:
  size_t below(size_t limit) { return random_() % limit; }
  Site any_site() { return world_.sites[below(world_.sites.size())]; }
  size_t any_size() { return below(size_t{1} << below(below(8) == 0 ? 20 : 12)); }

  void step(Site favourite, bool grows) {
    const size_t choice = below(100);
    if (live_.empty() || choice < (grows ? 60 : 15)) {
      allocate_one(below(4) == 0 ? any_site() : favourite);
    } else if (choice < 75) {
      free_one();
    } else if (choice < 82) {
      resize_one();
    } else {
      trade_one();
    }
  }

  void keep(void* object, Site site, size_t size) {
    ASSERT_NE(object, nullptr);
    const report::Object found = inspect(object);
    ASSERT_TRUE(found.site == site && found.size >= size);
    journal_.push_back({Extent::at(address_of(object), found.size), site});
    live_.push_back(std::make_unique<Live>(Live{static_cast<unsigned char*>(object), found.size,
                                                site, static_cast<unsigned char>(1 + below(255))}));
    live_.back()->paint();
  }

  // Mostly a recent one, as in real programs.
  std::unique_ptr<Live> pick() {
    if (below(3) == 0) std::swap(live_[below(live_.size())], live_.back());
    std::unique_ptr<Live> picked = std::move(live_.back());
    live_.pop_back();
    EXPECT_TRUE(picked->is_intact());
    return picked;
  }

  void allocate_one(Site site) {
    const size_t first_size = site::sites[site].first_size;
    const size_t size = below(4) == 0 ? any_size() : first_size;
    const Request request{site, size == first_size, below(8) == 0, size,
                          below(16) == 0 ? size_t{1} << below(18) : kMinimumAlignment};
    void* object = allocate(request);
    ASSERT_EQ(address_of(object) % std::max(request.alignment, kMinimumAlignment), 0U);
    ASSERT_TRUE(!request.is_zeroed || is_filled(object, size, 0));
    keep(object, site, size);
  }

  void free_one() { release(pick()->bytes); }

  void resize_one() {
    const std::unique_ptr<Live> old = pick();
    const size_t size = 1 + (below(2) == 0 ? any_size() : below(2 * old->usable));
    old->bytes = static_cast<unsigned char*>(reallocate(old->bytes, size));
    ASSERT_TRUE(old->bytes != nullptr && old->is_intact(size));
    keep(old->bytes, old->site, size);
  }

  void trade_one() {
    std::atomic<Live*>& mailbox = world_.mailboxes[below(world_.mailboxes.size())];
    if (Live* received = mailbox.exchange(pick().release())) live_.emplace_back(received);
  }

  World& world_;
  std::mt19937 random_;
  std::vector<std::unique_ptr<Live>> live_;
  std::vector<Entry> journal_;
};

class Model : public testing::Test {
 protected:
  void populate(size_t actor_count) {
    for (const size_t size : {8, 24, 24, 100, 528, 3000, 9000, 32768, 40'000})
      world_.sites.push_back(new_site(size));
    const int seed = GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 0;
    for (size_t index = 0; index < actor_count; ++index)
      actors_.emplace_back(world_, seed * 100 + index);
  }

  // While no actor runs.
  void audit() {
    validate();
    std::vector<const Live*> live;
    for (const Live* object : world_.mailboxes)
      if (object != nullptr) live.push_back(object);
    for (Actor& actor : actors_) {
      for (const auto& object : actor.live()) live.push_back(object.get());
      for (const Entry entry : actor.take_journal()) {
        ASSERT_TRUE(ledger_.record(entry));
        ++allocations_;
      }
    }
    std::ranges::sort(live, {}, &Live::bytes);
    ASSERT_EQ(std::ranges::adjacent_find(live, {}, &Live::bytes), live.end());
    for (const Live* object : live) ASSERT_TRUE(object->is_intact());
    ASSERT_EQ(take_census().live_objects, before_.live_objects + live.size());
  }

  void TearDown() override {
    for (Actor& actor : actors_) actor.free_everything();
    audit();
    // A heap that never reused an address would satisfy the ledger.
    EXPECT_LT(ledger_.addresses(), allocations_ / 2);
    // With no thread left, no wholly free bucket may be stuck on a list that hides it.
    reclaim::trim();
    EXPECT_LE(take_census().releasable_bytes, before_.releasable_bytes);
  }

  std::vector<Actor>& actors() { return actors_; }

 private:
  const Census before_ = (reclaim::trim(), take_census());
  World world_;
  std::vector<Actor> actors_;
  Ledger ledger_;
  size_t allocations_ = 0;
};

TEST_F(Model, OneThread) {
  populate(1);
  for (int round = 0; round < 10 && !HasFailure(); ++round) {
    actors()[0].run_bursts(20);
    audit();
  }
}

// The threads take turns, so a seed gives one order of events.
TEST_F(Model, ThreadsThatComeAndGoInTurn) {
  populate(3);
  for (int round = 0; round < 20 && !HasFailure(); ++round) {
    const Sleeper first([&] { actors()[round % 3].run_bursts(4); });
    in_thread([&] { actors()[(round + 1) % 3].run_bursts(4); });
    actors()[(round + 2) % 3].run_bursts(2);
    audit();
  }
}

TEST_F(Model, ThreadsThatRace) {
  populate(4);
  for (int round = 0; round < 4 && !HasFailure(); ++round) {
    std::vector<std::jthread> lanes;
    for (Actor& actor : actors()) {
      lanes.emplace_back([&actor] {
        for (int count = 0; count < 3; ++count) in_thread([&actor] { actor.run_bursts(10); });
      });
    }
    lanes.clear();
    audit();
  }
}

}  // namespace
}  // namespace cling::heap
