// Replaces random objects of a 100 MiB heap, and prints what the process holds as it goes.
#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <iterator>
#include <random>
#include <string>
#include <vector>

#include "common.h"

namespace {

constexpr size_t kLiveBytes = 100 * kMiB;
constexpr int kRows = 10;

// Each object has a power of two, from 16 bytes to 512 KiB, and a random size up to twice that.
// Every power has an equal share of the live bytes and of the bytes that are freed.
constexpr size_t kSmallest = 16;
constexpr size_t kPowers = 16;

class Heap {
 public:
  Heap() {
    for (size_t power = 0; power < kPowers; ++power) {
      objects_[power].resize(kLiveBytes / kPowers / (3 * (kSmallest << power) / 2));
      for (void*& object : objects_[power]) replace(object, power);
    }
  }

  void churn(size_t bytes) {
    for (size_t round = 0; round < bytes / kPowers / kMiB; ++round) {
      for (size_t power = 0; power < kPowers; ++power) {
        std::vector<void*>& objects = objects_[power];
        for (owed_[power] += kMiB; owed_[power] > 0;)
          owed_[power] -= replace(objects[random_() % objects.size()], power);
      }
    }
  }

 private:
  ptrdiff_t replace(void*& object, size_t power) {
    const size_t size = (kSmallest << power) + random_() % (kSmallest << power);
    std::free(object);
    object = std::memset(allocate(size), 1, size);
    return static_cast<ptrdiff_t>(size);
  }

  std::array<std::vector<void*>, kPowers> objects_;
  std::array<ptrdiff_t, kPowers> owed_{};
  std::minstd_rand random_;  // NOLINT(bugprone-random-generator-seed): every run is the same
};

size_t status_kib(std::string_view field) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != field;) {
  }
  size_t value = 0;
  status >> value;
  return value;
}

ptrdiff_t mapping_count() {
  std::ifstream maps("/proc/self/maps");
  return std::count(std::istreambuf_iterator(maps), {}, '\n');
}

}  // namespace

int main(int argc, char** argv) {
  const size_t total_mib = (argc > 1 ? positive_number(argv[1]) : 100) * 1024;
  Heap heap;
  std::puts(
      "| Freed, GiB | Scans | RSS, MiB | Peak RSS, MiB | Addresses, MiB "
      "| Page tables, KiB | Mappings |\n|---|---|---|---|---|---|---|");
  for (int row = 1; row <= kRows; ++row) {
    heap.churn(total_mib * kMiB / kRows);
    const cling_stats stats = statistics();
    std::printf("| %.1f | %lu | %zu | %zu | %lu | %zu | %td |\n",
                static_cast<double>(total_mib) / 1024 * row / kRows, stats.scans,
                status_kib("VmRSS:") / 1024, status_kib("VmHWM:") / 1024,
                stats.address_bytes / kMiB, status_kib("VmPTE:"), mapping_count());
    std::fflush(stdout);
  }
}
