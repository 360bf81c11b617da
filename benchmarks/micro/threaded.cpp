// Two threads, or twenty. An operation is one allocation and its free. The cost is the processor
// time of the whole process, which does not depend on how many cores the threads have to share.

#include <semaphore.h>

#include <array>
#include <atomic>
#include <thread>

#include "live_heap.h"
#include "sites.h"

namespace {

// Enough per round that starting the threads is a small part of it.
constexpr size_t kOperationsPerThread = 1 << 17;

size_t thread_count(const benchmark::State& state) { return 2 * state.range(0); }

void allocate(void** out, size_t index) { kSites[index % 8](out); }

template <class Body>
void in_threads(benchmark::State& state, size_t operations_per_thread, Body body) {
  while (state.KeepRunningBatch(thread_count(state) * operations_per_thread)) {
    std::vector<std::jthread> threads;
    for (size_t index = 0; index < thread_count(state); index++) threads.emplace_back(body, index);
  }
}

void churn(size_t live, size_t operations) {
  constexpr size_t kBatch = 32;
  LiveHeap heap(live, kBatch, [](void** out, size_t slot) { allocate(out, slot); });
  for (size_t done = live; done < operations; done += kBatch) heap.replace_batch();
}

void private_churn(benchmark::State& state) {
  in_threads(state, kOperationsPerThread, [](size_t) { churn(1024, kOperationsPerThread); });
}

void short_lived_threads(benchmark::State& state) {
  constexpr size_t kOperations = 256;
  in_threads(state, kOperations, [](size_t) { churn(64, kOperations); });
}

// Carries batches of objects from one producer to one consumer. It waits on POSIX semaphores,
// because those of libstdc++ spin, which would count as cost.
class Channel {
 public:
  Channel() {
    sem_init(&empty_, 0, kDepth);
    sem_init(&full_, 0, 0);
  }

  void produce(size_t operations) {
    for (size_t turn = 0; turn < operations / kBatch; turn++) {
      wait(&empty_);
      for (size_t i = 0; void*& object : batches_[turn % kDepth]) {
        allocate(&object, i++);
        touch(object);
      }
      sem_post(&full_);
    }
  }

  void consume(size_t operations) {
    for (size_t turn = 0; turn < operations / kBatch; turn++) {
      wait(&full_);
      for (void* object : batches_[turn % kDepth]) std::free(object);
      sem_post(&empty_);
    }
  }

 private:
  // A pointer scan interrupts the wait with a signal.
  static void wait(sem_t* semaphore) {
    while (sem_wait(semaphore) != 0) continue;
  }

  static constexpr size_t kBatch = 2048;
  static constexpr size_t kDepth = 4;
  std::array<std::array<void*, kBatch>, kDepth> batches_;
  sem_t empty_;
  sem_t full_;
};

void producer_consumer(benchmark::State& state) {
  std::vector<Channel> channels(thread_count(state) / 2);
  in_threads(state, kOperationsPerThread / 2, [&](size_t index) {
    Channel& channel = channels[index / 2];
    index % 2 ? channel.consume(kOperationsPerThread) : channel.produce(kOperationsPerThread);
  });
}

// Each thread swaps a new object for whichever one lies in a random slot of a shared table.
void passed_between_threads(benchmark::State& state) {
  std::vector<std::atomic<void*>> table(2048 * thread_count(state));
  in_threads(state, kOperationsPerThread, [&](size_t index) {
    std::minstd_rand random(index + 1);
    for (size_t i = 0; i < kOperationsPerThread; i++) {
      void* object;
      allocate(&object, i);
      touch(object);
      std::free(table[random() % table.size()].exchange(object));
    }
  });
  for (void* object : table) std::free(object);
}

// Each thread frees one of several neighbouring objects, and then writes hard to objects of its
// own. That is slow if the allocator gives two threads parts of one cache line.
void false_sharing(benchmark::State& state) {
  constexpr size_t kOperations = kOperationsPerThread / 4;
  std::vector<void*> neighbours(thread_count(state));
  for (void*& object : neighbours) allocate(&object, 0);
  in_threads(state, kOperations, [&](size_t index) {
    void* object = neighbours[index];
    for (size_t i = 0; i < kOperations; i++) {
      std::free(object);
      allocate(&object, 0);
      for (int write = 0; write < 50; write++) touch(object);
    }
    neighbours[index] = object;
  });
  for (void* object : neighbours) std::free(object);
}

void scaled(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgName("scale")->ArgsProduct({kScales})->MeasureProcessCPUTime();
}

BENCHMARK(private_churn)->Apply(scaled);
BENCHMARK(producer_consumer)->Apply(scaled);
BENCHMARK(passed_between_threads)->Apply(scaled);
BENCHMARK(short_lived_threads)->Apply(scaled);
BENCHMARK(false_sharing)->Apply(scaled);

}  // namespace
