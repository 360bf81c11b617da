// Times the longest stop and the longest free, while a thread replaces objects all over a live
// heap.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <random>
#include <thread>
#include <utility>
#include <vector>

#include "common.h"

namespace {

constexpr uint64_t kScans = 3;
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

double milliseconds() {
  const auto time = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double, std::milli>(time).count();
}

// One object in eight is replaced again and again, so that freed slots and written pages lie
// everywhere.
class Heap {
 public:
  Heap(const Shape& shape, size_t bytes) : shape_(shape) {
    const size_t count = bytes / ((shape.words + 1) * sizeof(uintptr_t));
    std::vector<uintptr_t*> lasting;
    lasting.reserve(count);
    passing_.reserve(count / 7);
    for (size_t made = 0; made < count; ++made) {
      uintptr_t* object = make();
      (random_() % 8 == 0 ? passing_ : lasting).push_back(object);
      for (size_t word = 0; word < shape.pointers && !lasting.empty(); ++word) {
        const size_t back = random_() % std::min(shape.reach, lasting.size());
        object[2 * word] = reinterpret_cast<uintptr_t>(lasting[lasting.size() - 1 - back]);
      }
    }
  }

  // Gives the time that it took.
  double replace_some() {
    const double start = milliseconds();
    for (size_t bytes = 0; bytes < 4096; bytes += shape_.words * sizeof(uintptr_t))
      std::free(std::exchange(passing_[random_() % passing_.size()], make()));
    return milliseconds() - start;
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
};

void measure(const Shape& shape, size_t mib) {
  for (size_t count = 0; count < kIdleThreads; ++count) {
    std::thread([] {
      for (;;) pause();
    }).detach();
  }
  Heap heap(shape, mib * kMiB);
  const uint64_t last_scan = statistics().scans + kScans;
  double longest_call = 0;
  // Reading the statistics walks the heap, so that is done only once a second.
  while (statistics().scans < last_scan) {
    for (const double end = milliseconds() + 1000; milliseconds() < end;)
      longest_call = std::max(longest_call, heap.replace_some());
  }
  const cling_stats after = statistics();
  if (after.failed_scans != 0) {
    std::fputs("a scan failed\n", stderr);
    _exit(1);
  }
  std::printf("| %zu | %s | %llu | %.1f | %.1f |\n", mib, shape.name,
              static_cast<unsigned long long>(after.scans),
              static_cast<double>(after.longest_pause_nanoseconds) / 1e6, longest_call);
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<size_t> sizes;
  for (int index = 1; index < argc; ++index) sizes.push_back(positive_number(argv[index]));
  if (sizes.empty()) sizes = {1024};
  std::puts(
      "| Live, MiB | Objects | Scans | Longest stop, ms | Longest free, ms |\n"
      "|---|---|---|---|---|");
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
