// The processor time of one turn of a loop that allocates a big object and frees it, under whatever
// allocator is preloaded: with the object filled, and with only its first byte written.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <initializer_list>

namespace {

constexpr size_t kMiB = size_t{1} << 20;

double microseconds_per_turn(size_t size, size_t written) {
  constexpr int kWarmTurns = 50;
  constexpr int kTurns = 500;
  std::clock_t start = 0;
  for (int turn = -kWarmTurns; turn < kTurns; ++turn) {
    if (turn == 0) start = std::clock();
    void* object = std::malloc(size);
    if (object == nullptr) std::perror("malloc"), std::exit(1);
    std::free(std::memset(object, 1, written));
  }
  return 1e6 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / kTurns;
}

}  // namespace

int main() {
  std::puts("| MiB | Filled, µs | Untouched, µs |\n|---:|---:|---:|");
  for (const size_t mib : {1, 4, 8, 16}) {
    const double filled = microseconds_per_turn(mib * kMiB, mib * kMiB);
    std::printf("| %zu | %.0f | %.1f |\n", mib, filled, microseconds_per_turn(mib * kMiB, 1));
  }
}
