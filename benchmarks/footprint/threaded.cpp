// The ways in which servers use memory. Little is live, however many threads and sites take part.

#include <err.h>
#include <sys/mman.h>

#include <atomic>
#include <barrier>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <vector>

#include "workload.h"

namespace {

// Calls `work` on one thread at a time. Every thread has a turn in each round.
void take_turns(const std::function<void(Random&)>& work) {
  size_t threads = number("threads"), rounds = number("rounds", 1);
  std::barrier round_ends(threads);
  std::mutex turn;
  run_threads_and_idle(threads, [&](size_t index) {
    Random random(index);
    for (size_t round = 0; round < rounds; round++) {
      if (std::lock_guard lock(turn); true) work(random);
      round_ends.arrive_and_wait();
    }
  });
}

}  // namespace

// Each thread keeps replacing its `held` objects. After `steps` all move on to the next of `sets`
// sets of sites.
void churn() {
  size_t threads = number("threads"), sites = number("sites"), steps = number("steps");
  size_t held = number("held"), sets = number("sets", 1);
  Sizes sizes;
  std::barrier set_ends(threads);
  run_threads(threads, [&](size_t index) {
    Random random(index);
    std::vector<void*> objects(held);
    for (size_t set = 0; set < sets; set++) {
      for (size_t step = 0; step < steps; step++) {
        void*& object = objects[random.below(held)];
        std::free(object);
        object = filled_at(set * sites + step % sites, sizes.pick(random));
      }
      set_ends.arrive_and_wait();
    }
  });
}

// Each phase fills `mib` at the next site and frees it, but for one object in `keep`.
void phases() {
  size_t threads = number("threads", 1), count = number("phases"), sites = number("sites");
  size_t keep = number("keep", 0);
  Sizes sizes;
  size_t share = sizes.count_in(number("mib") * kMiB) / threads;
  if (number("lock", 0) && mlockall(MCL_CURRENT | MCL_FUTURE) != 0) err(EXIT_FAILURE, "mlockall");
  std::barrier together(threads);
  run_threads(threads, [&](size_t index) {
    Random random(index);
    std::vector<void*> objects(share);
    for (size_t phase = 0; phase < count; phase++) {
      for (void*& object : objects) object = filled_at(phase % sites, sizes.pick(random));
      together.arrive_and_wait();
      for (void* object : objects)
        if (!random.one_in(keep)) std::free(object);
    }
  });
}

// Each thread in turn replaces the entries of one cache, but for one in `keep`.
void cache() {
  size_t sites = number("sites", 1), keep = number("keep", 0);
  Sizes sizes;
  std::vector<void*> entries(sizes.count_in(number("mib") * kMiB));
  take_turns([&](Random& random) {
    for (size_t i = 0; i < entries.size(); i++) {
      if (entries[i] && random.one_in(keep)) continue;
      std::free(entries[i]);
      entries[i] = filled_at(i % sites, sizes.pick(random));
    }
  });
}

// Each thread in turn fills `mib` and frees it, but for one object in `keep`. Then all are idle.
void bursts() {
  size_t sites = number("sites"), keep = number("keep", 0);
  Sizes sizes;
  std::vector<void*> objects(sizes.count_in(number("mib") * kMiB));
  take_turns([&](Random& random) {
    for (void*& object : objects) object = filled_at(random.below(sites), sizes.pick(random));
    for (void* object : objects)
      if (!random.one_in(keep)) std::free(object);
  });
}

// Each thread puts `objects` into a table of `held`, frees what they displace, and ends.
void short_threads() {
  size_t threads = number("threads"), waves = number("waves"), sites = number("sites");
  size_t objects = number("objects");
  Sizes sizes;
  std::vector<std::atomic<void*>> table(number("held"));
  for (size_t wave = 0; wave < waves; wave++)
    run_threads(threads, [&](size_t index) {
      Random random(wave * threads + index);
      for (size_t i = 0; i < objects; i++) {
        void* object = filled_at(random.below(sites), sizes.pick(random));
        std::free(table[random.below(table.size())].exchange(object));
      }
    });
}

// Half of the threads allocate messages, and half free them. They meet at a queue whose backlog
// stays at `mib`, and `rounds` times that passes through it.
void queue() {
  constexpr size_t kBatch = 128;
  size_t pairs = (number("threads") + 1) / 2, sites = number("sites");
  Sizes sizes;
  size_t backlog = sizes.count_in(number("mib") * kMiB) / kBatch;
  size_t share = backlog * number("rounds") / pairs;

  std::mutex mutex;
  std::condition_variable has_room, has_work;
  std::deque<std::vector<void*>> batches;
  size_t unsent = share * pairs;

  auto produce = [&](Random& random) {
    std::vector<void*> batch(kBatch);
    for (void*& message : batch) message = filled_at(random.below(sites), sizes.pick(random));
    std::unique_lock lock(mutex);
    has_room.wait(lock, [&] { return batches.size() < backlog + 2 * pairs; });
    batches.push_back(std::move(batch));
    --unsent == 0 ? has_work.notify_all() : has_work.notify_one();
  };
  auto consume = [&] {
    std::unique_lock lock(mutex);
    has_work.wait(lock, [&] { return batches.size() > backlog || unsent == 0; });
    std::vector<void*> batch = std::move(batches.front());
    batches.pop_front();
    lock.unlock();
    has_room.notify_one();
    for (void* message : batch) std::free(message);
  };
  run_threads(2 * pairs, [&](size_t index) {
    Random random(index);
    for (size_t i = 0; i < share; i++) index < pairs ? produce(random) : consume();
  });
}
