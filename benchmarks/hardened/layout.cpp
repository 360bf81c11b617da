// Measures how well the next address can be guessed, and how soon a freed one comes back, under
// whatever allocator is preloaded. docs/hardened.md explains the columns.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <span>
#include <unordered_map>
#include <vector>

namespace {

constexpr size_t kForks = 4000;
constexpr size_t kSteps = 20000;

// The one site that is measured. Its size is a constant, so its callers are no part of it.
template <size_t kSize>
[[gnu::noinline]] void allocate(volatile uintptr_t& out) {
  out = reinterpret_cast<uintptr_t>(std::malloc(kSize));
}

struct Source {
  size_t size;
  void (*allocate)(volatile uintptr_t& out);
};

template <size_t... kSizes>
constexpr std::array kSources = {Source{kSizes, allocate<kSizes>}...};

void release(uintptr_t address) { std::free(reinterpret_cast<void*>(address)); }

// Memory that children share, and that the allocator knows nothing of.
std::span<uintptr_t> shared_words(size_t count) {
  void* memory = mmap(nullptr, count * sizeof(uintptr_t), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) std::perror("mmap"), std::exit(1);
  return {static_cast<uintptr_t*>(memory), count};
}

void allocate_each(std::span<uintptr_t> addresses, Source source, bool frees) {
  for (uintptr_t& address : addresses) {
    source.allocate(address);
    if (frees) release(address);
  }
}

// Min-entropy: the best single guess is right once in 2 to the power of this.
double bits_against_best_guess(std::span<const uintptr_t> samples) {
  std::map<uintptr_t, size_t> counts;
  size_t most = 0;
  for (const uintptr_t sample : samples) most = std::max(most, ++counts[sample]);
  return std::log2(static_cast<double>(samples.size()) / static_cast<double>(most));
}

// Every child starts from the same heap, so this is what is left to one who knows all of it.
double bits_of_next_address(Source source) {
  allocate_each(shared_words(100), source, false);
  const std::span<uintptr_t> samples = shared_words(kForks);
  for (uintptr_t& sample : samples) {
    const pid_t child = fork();
    if (child == 0) allocate_each({&sample, 1}, source, false), _exit(0);
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
      std::fputs("a child could not be run\n", stderr), std::exit(1);
  }
  return bits_against_best_guess(samples);
}

// What is left to one who knows only the address before.
double bits_of_distance(Source source) {
  const std::span<uintptr_t> samples =
      shared_words(std::min(kSteps, (size_t{1} << 30) / source.size));
  allocate_each(samples, source, false);
  std::vector<uintptr_t> distances;
  for (size_t index = 1; index < samples.size(); ++index)
    distances.push_back(samples[index] - samples[index - 1]);
  std::ranges::for_each(samples, release);
  return bits_against_best_guess(distances);
}

// For each reuse in a loop of malloc and free, how many other frees came between. Sorted.
std::vector<size_t> reuse_delays(Source source) {
  const std::span<uintptr_t> samples = shared_words(kSteps);
  allocate_each(samples, source, true);
  std::unordered_map<uintptr_t, size_t> last_use;
  std::vector<size_t> delays;
  for (size_t step = 0; step < samples.size(); ++step) {
    const auto [entry, is_new] = last_use.try_emplace(samples[step], step);
    if (!is_new) delays.push_back(step - entry->second - 1);
    entry->second = step;
  }
  std::ranges::sort(delays);
  return delays;
}

void print_row(Source source) {
  const double next = bits_of_next_address(source);
  const std::vector<size_t> delays = reuse_delays(source);
  std::printf("| %zu | %.1f | %.1f | ", source.size, next, bits_of_distance(source));
  if (delays.empty())
    std::puts("never | never |");
  else
    std::printf("%zu | %zu |\n", delays.front(), delays[delays.size() / 2]);
}

}  // namespace

int main() {
  std::puts("| Bytes | Next address, bits | Distance, bits | Least delay | Median delay |");
  std::puts("|---:|---:|---:|---:|---:|");
  // Each size starts from a new heap.
  for (const Source source : kSources<24, 100, 500, 4000, 30'000, 100'000, 1'000'000, 4'000'000>) {
    std::fflush(stdout);
    if (fork() == 0) print_row(source), std::exit(0);
    int status = 0;
    if (wait(&status) < 0 || status != 0) return 1;
  }
}
