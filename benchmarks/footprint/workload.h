// What the workloads share: their numbers, their threads, and a supply of sites.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

inline constexpr size_t kMiB = 1 << 20;
inline constexpr size_t kPage = 4096;

// The line is `SHAPE NAME=NUMBER...`. A process runs one.
void run_workload(const std::string& line);

// The last NAME=NUMBER of the line. Without a fallback it has to be there.
size_t number(const char* name);
size_t number(const char* name, size_t fallback);

class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  size_t below(size_t limit) {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93;
    return (bits ^ bits >> 32) % limit;
  }
  // Never true for 0.
  bool one_in(size_t count) { return count != 0 && below(count) == 0; }

 private:
  uint64_t state_;
};

// From min= to max=, evenly. With skew=1, each doubling is as likely as the next.
class Sizes {
 public:
  Sizes();

  size_t pick(Random& random) const;
  size_t count_in(size_t bytes) const;

 private:
  size_t min_, max_;
  bool is_skewed_;
};

// Each number gives another call to malloc.
void* allocate_at(size_t site, size_t size);
void* filled_at(size_t site, size_t size);
// Ends the program if an allocation has failed.
char* checked(void* object);

// Each thread gets its index. They end together, once all have done their work.
void run_threads(size_t count, const std::function<void(size_t)>& work);
// The same, but the threads stay alive and idle until the program ends.
void run_threads_and_idle(size_t count, const std::function<void(size_t)>& work);

using Clock = std::chrono::steady_clock;
inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}
// Prints a figure for the harness.
void report(const char* metric, double value);

// threaded.cpp
void churn();
void phases();
void cache();
void bursts();
void short_threads();
void queue();
// unusual.cpp
void tables();
void generated();
void drift();
void aligned();
void regrow();
// latency.cpp
void latency();
