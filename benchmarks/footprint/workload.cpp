// Runs one workload: `footprint SHAPE NAME=NUMBER...`. harness/footprint.py has the usual numbers.

#include "workload.h"

#include <err.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <latch>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <thread>
#include <vector>

// Each of these passes its size on to malloc, and so starts a chain of its own.
constexpr size_t kSiteCount = 4096;
extern "C" void* (*const kSizedSites[kSiteCount])(size_t);
asm(R"(
  .pushsection .data.rel.ro
  .balign 8
kSizedSites:
  .popsection

  .pushsection .text
  .rept 4096
1:
  .cfi_startproc
  sub $8, %rsp
  .cfi_adjust_cfa_offset 8
  call malloc@PLT
  add $8, %rsp
  .cfi_adjust_cfa_offset -8
  ret
  .cfi_endproc

  .pushsection .data.rel.ro
  .quad 1b
  .popsection
  .endr
  .popsection
)");

namespace {

std::map<std::string, size_t> numbers;
std::set<std::string> unread;

void parse(const char* argument) {
  const char* equals = std::strchr(argument, '=');
  if (!equals || !equals[1] || equals[1 + std::strspn(equals + 1, "0123456789")])
    errx(2, "'%s' is not NAME=NUMBER", argument);
  std::string name(argument, equals);
  numbers[name] = std::strtoul(equals + 1, nullptr, 10);
  unread.insert(name);
}

// mlockall makes every stack resident, so they are small.
void use_small_stacks() {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 256 << 10);
  pthread_setattr_default_np(&attributes);
}

}  // namespace

size_t number(const char* name, size_t fallback) {
  unread.erase(name);
  return numbers.contains(name) ? numbers[name] : fallback;
}

size_t number(const char* name) {
  size_t value = number(name, 0);
  if (value == 0) errx(2, "this shape needs %s=NUMBER, above 0", name);
  return value;
}

size_t Sizes::pick(Random& random) const {
  if (!is_skewed) return min + random.below(max - min + 1);
  return min * std::pow(1.0 * max / min, random.below(kMiB) / double{kMiB});
}

size_t Sizes::count_in(size_t bytes) const {
  return bytes /
         (is_skewed && max > min ? (max - min) / std::log(1.0 * max / min) : (min + max) / 2.0);
}

char* must(void* object) {
  if (!object) errx(EXIT_FAILURE, "out of memory");
  return static_cast<char*>(object);
}

void* allocate_at(size_t site, size_t size) {
  if (site >= kSiteCount) errx(2, "there are only %zu sites", kSiteCount);
  return must(kSizedSites[site](size));
}

void* filled_at(size_t site, size_t size) { return std::memset(allocate_at(site, size), 1, size); }

void run_threads(size_t count, const std::function<void(size_t)>& work) {
  std::latch done(count);
  std::vector<std::jthread> threads;
  for (size_t index = 0; index < count; index++)
    threads.emplace_back([&, index] {
      work(index);
      done.arrive_and_wait();
    });
}

void run_threads_and_idle(size_t count, const std::function<void(size_t)>& work) {
  auto done = std::make_shared<std::latch>(count);
  for (size_t index = 0; index < count; index++)
    std::thread([&work, done, index] {
      work(index);
      done->count_down();
      while (true) pause();
    }).detach();
  done->wait();
}

void report(const char* metric, double value) { std::printf("%s %g\n", metric, value); }

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> shapes = {
      {"churn", churn},   {"phases", phases},       {"cache", cache},
      {"bursts", bursts}, {"queue", queue},         {"short_threads", short_threads},
      {"tables", tables}, {"generated", generated}, {"aligned", aligned},
      {"drift", drift},   {"regrow", regrow},       {"latency", latency},
  };
  if (argc < 2 || !shapes.contains(argv[1])) errx(2, "usage: footprint SHAPE [NAME=NUMBER]...");
  std::for_each(argv + 2, argv + argc, parse);
  use_small_stacks();
  shapes.at(argv[1])();
  if (!unread.empty()) errx(2, "%s takes no %s=", argv[1], unread.begin()->c_str());
  // The last sample of memory falls in this pause.
  usleep(50'000);
}
