// Times the pause of a scan against one plain read of the same live objects.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <random>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include "common.h"

namespace {

constexpr int kRepeats = 7;
constexpr size_t kIdleThreads = 4;

struct Shape {
  const char* name;
  size_t words;
  // The other words hold random bits.
  size_t pointers;
  // How many objects back a pointer may lead.
  size_t reach;
};

// Each object leaves its slot's last word to the mode's padding.
constexpr std::array kShapes{
    Shape{"Buffers of 4 KiB", 511, 0, 1},
    Shape{"Nodes of 64 bytes, 3 nearby pointers", 7, 3, 1000},
    Shape{"Nodes of 64 bytes, 3 random pointers", 7, 3, SIZE_MAX},
};

// One object in eight is replaced before each scan, so that freed slots lie everywhere.
class Heap {
 public:
  Heap(const Shape& shape, size_t bytes) : shape_(shape) {
    const size_t slot = (shape.words + 1) * sizeof(uintptr_t);
    std::vector<uintptr_t*> lasting;
    for (size_t count = 0; count < bytes / slot; ++count) {
      uintptr_t* object = make();
      (random_() % 8 == 0 ? passing_ : lasting).push_back(object);
      if (runs_.empty() || runs_.back().data() + runs_.back().size() != object)
        runs_.emplace_back(object, 0);
      runs_.back() = {runs_.back().data(), runs_.back().size() + shape.words + 1};
      for (size_t word = 0; word < shape.pointers && !lasting.empty(); ++word) {
        const size_t back = random_() % std::min(shape.reach, lasting.size());
        object[2 * word] = reinterpret_cast<uintptr_t>(lasting[lasting.size() - 1 - back]);
      }
    }
    runs_.emplace_back(reinterpret_cast<uintptr_t*>(passing_.data()), passing_.size());
  }

  void free_some() {
    for (uintptr_t*& object : passing_) std::free(std::exchange(object, nullptr));
  }
  void refill() {
    for (uintptr_t*& object : passing_) object = make();
  }

  // In long runs and with the widest vectors, which is as fast as a program can read them.
  [[gnu::target_clones("avx512f", "avx2", "default")]] uintptr_t read() const {
    uintptr_t sum = 0;
    for (const std::span<uintptr_t> run : runs_)
      for (const uintptr_t word : run) sum += word;
    return sum;
  }

 private:
  [[gnu::noinline]] uintptr_t* make() {
    auto* object = static_cast<uintptr_t*>(allocate(shape_.words * sizeof(uintptr_t)));
    std::generate_n(object, shape_.words, std::ref(random_));
    return object;
  }

  Shape shape_;
  std::mt19937_64 random_;  // NOLINT(bugprone-random-generator-seed): every run is the same
  std::vector<uintptr_t*> passing_;
  std::vector<std::span<uintptr_t>> runs_;
};

double seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double median_milliseconds(std::array<double, kRepeats> times) {
  std::ranges::sort(times);
  return 1000 * times[kRepeats / 2];
}

void measure(const Shape& shape, size_t mib) {
  for (size_t count = 0; count < kIdleThreads; ++count) {
    std::thread([] {
      for (;;) pause();
    }).detach();
  }
  Heap heap(shape, mib * kMiB);
  std::array<double, kRepeats> reads{}, pauses{}, scans{};
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    cling_collect();
    heap.free_some();
    const cling_stats before = statistics();
    double start = seconds();
    asm volatile("" : : "r"(heap.read()) : "memory");
    reads[repeat] = seconds() - start;
    start = seconds();
    cling_collect();
    scans[repeat] = seconds() - start;
    const cling_stats after = statistics();
    if (after.scans != before.scans + 1 || after.failed_scans != 0) {
      std::fputs("a scan did not run, or failed\n", stderr);
      _exit(1);
    }
    pauses[repeat] =
        static_cast<double>(after.total_pause_nanoseconds - before.total_pause_nanoseconds) / 1e9;
    heap.refill();
  }
  const double read = median_milliseconds(reads);
  const double pause = median_milliseconds(pauses);
  std::printf("| %zu | %s | %.1f | %.1f | %.2f | %.1f |\n", mib, shape.name, read, pause,
              pause / read, median_milliseconds(scans));
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<size_t> sizes;
  for (int index = 1; index < argc; ++index) sizes.push_back(positive_number(argv[index]));
  if (sizes.empty()) sizes = {100, 1024};
  std::puts(
      "| Live, MiB | Objects | Read, ms | Pause, ms | Pause / read | Whole scan, ms |\n"
      "|---|---|---|---|---|---|");
  for (const size_t mib : sizes) {
    for (const Shape& shape : kShapes) {
      std::fflush(stdout);
      // Each heap has a process to itself.
      if (fork() == 0) {
        measure(shape, mib);
        std::exit(0);
      }
      int status = 0;
      if (wait(&status) < 0 || status != 0) return 1;
    }
  }
}
