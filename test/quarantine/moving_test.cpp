// Threads pass dangling pointers from root to root while scans run, and none is ever handed out.
#include <sys/mman.h>

#include <atomic>
#include <mutex>
#include <random>
#include <set>
#include <thread>

#include "quarantine/dangling.h"

namespace cling {
namespace {

constexpr size_t kCells = 64;
using Cells = std::array<std::atomic<char*>, kCells>;

// The addresses that some pointer dangles to.
class Ledger {
 public:
  void note_allocation(const void* object) {
    const std::scoped_lock hold(lock_);
    too_early += dangling_.count(Hidden(object));
    reused += dropped_.erase(Hidden(object));
  }
  void note_free(const void* object) {
    const std::scoped_lock hold(lock_);
    dangling_.emplace(object);
  }
  void note_drop(const void* object) {
    const std::scoped_lock hold(lock_);
    dropped_.insert(dangling_.extract(Hidden(object)));
    // The pointer lasts until the ledger has let go of it.
    asm volatile("" : : "r"(object) : "memory");
  }

  std::atomic<size_t> too_early = 0;
  std::atomic<size_t> reused = 0;

 private:
  std::mutex lock_;
  std::set<Hidden> dangling_;
  std::set<Hidden> dropped_;
};

Cells global_cells;

class MovingPointers : public testing::TestWithParam<unsigned> {
 protected:
  // Each pointer has one copy, in a cell or in this thread's hand, and ends only by a drop.
  void move_pointers(unsigned seed) {
    constexpr std::array<size_t, 4> kSizes{24, 200, 3000, 40000};
    std::minstd_rand random(seed);
    Cells stack_cells{};
    thread_local Cells own_cells;
    const std::array places{&global_cells, &heap_cells, mapped_cells, &stack_cells, &own_cells};
    for (int round = 0; round < 300; ++round) {
      char* hand = static_cast<char*>(cling_pool_malloc(pool, kSizes[random() % kSizes.size()]));
      ledger.note_allocation(hand);
      ledger.note_free(hand);
      std::free(hand);
      for (int step = 0; step < 300; ++step)
        hand = (*places[random() % places.size()])[random() % kCells].exchange(hand);
      if (random() % 64 == 0) cling_collect();
      if (hand != nullptr) ledger.note_drop(hand);
    }
    for (Cells* cells : {&stack_cells, &own_cells})
      for (std::atomic<char*>& cell : *cells)
        if (char* pointer = cell.exchange(nullptr)) ledger.note_drop(pointer);
  }

  cling_pool pool = cling_pool_named("moving");
  Ledger ledger;
  Cells heap_cells{};
  Cells* mapped_cells = static_cast<Cells*>(
      mmap(nullptr, sizeof(Cells), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
};

TEST_P(MovingPointers, AreNeverMissed) {
  constexpr unsigned kLanes = 4;
  constexpr unsigned kThreadsPerLane = 8;
  {
    std::vector<std::jthread> lanes(kLanes);
    // Threads start and exit during the scans too.
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      lanes[lane] = std::jthread([this, first = (GetParam() * kLanes + lane) * kThreadsPerLane] {
        for (unsigned seed = first; seed < first + kThreadsPerLane; ++seed)
          std::thread([=, this] { move_pointers(seed); }).join();
      });
    }
  }
  EXPECT_EQ(ledger.too_early, 0U);
  EXPECT_GT(ledger.reused, 1000U);
}

// The pointers lie all over a heap that takes a scan many slices, and move between any two of
// those.
TEST_P(MovingPointers, AreNeverMissedInALargeHeap) {
  constexpr size_t kPlaces = 128;
  constexpr size_t kStride = 16 * kKiB;
  constexpr size_t kSize = 3000;
  std::vector<std::atomic<char*>> heap(kPlaces * kStride);
  const auto make_dangling = [&] {
    char* object = static_cast<char*>(cling_pool_malloc(pool, kSize));
    ledger.note_allocation(object);
    ledger.note_free(object);
    std::free(object);
    return object;
  };
  for (size_t place = 0; place < kPlaces; ++place) {
    heap[place * kStride] = make_dangling();
    // Live neighbours keep its bucket from being revoked, which would hide a miss.
    allocate_many(pool, kSize, 2);
  }
  const auto churn = [&](unsigned seed) {
    std::minstd_rand random(seed);
    Cells stack_cells{};
    char* hand = nullptr;
    for (int round = 0; round < 20000; ++round) {
      ledger.note_drop(make_dangling());
      for (int step = 0; step < 4; ++step) hand = heap[random() % kPlaces * kStride].exchange(hand);
      hand = stack_cells[random() % 4].exchange(hand);
    }
    if (hand != nullptr) ledger.note_drop(hand);
    for (std::atomic<char*>& cell : stack_cells)
      if (char* pointer = cell.exchange(nullptr)) ledger.note_drop(pointer);
  };
  {
    const std::jthread other(churn, 2 * GetParam());
    churn(2 * GetParam() + 1);
  }
  EXPECT_EQ(ledger.too_early, 0U);
  EXPECT_GT(ledger.reused, 1000U);
}

INSTANTIATE_TEST_SUITE_P(, MovingPointers, testing::Values(1, 2, 3));

}  // namespace
}  // namespace cling
