#include "workload.h"

#include <err.h>
#include <pthread.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <latch>
#include <map>
#include <memory>
#include <set>
#include <sstream>
#include <thread>
#include <vector>

#include "machine_code.h"

// Each of these passes its size on to malloc, and so starts a chain of its own.
constexpr size_t kSiteCount = 4096;
extern "C" void* (*const kSizedSites[kSiteCount])(size_t);
asm(R"(
  .pushsection .data.rel.ro
  .balign 8
  .globl kSizedSites
  .hidden kSizedSites
kSizedSites:
  .popsection

  .pushsection .text
  .balign 4
  .rept 4096
1:
  .cfi_startproc
)" CALL_MALLOC R"(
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

void parse(const std::string& word) {
  const char* equals = std::strchr(word.c_str(), '=');
  if (!equals || !equals[1] || equals[1 + std::strspn(equals + 1, "0123456789")])
    errx(2, "'%s' is not NAME=NUMBER", word.c_str());
  std::string name(word.c_str(), equals);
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

Sizes::Sizes() : min_(number("min")), max_(number("max", min_)), is_skewed_(number("skew", 0)) {
  if (max_ < min_) errx(2, "max= is below min=");
}

size_t Sizes::pick(Random& random) const {
  if (!is_skewed_) return min_ + random.below(max_ - min_ + 1);
  return min_ * std::pow(1.0 * max_ / min_, random.below(kMiB) / double{kMiB});
}

size_t Sizes::count_in(size_t bytes) const {
  return bytes / (is_skewed_ && max_ > min_ ? (max_ - min_) / std::log(1.0 * max_ / min_)
                                            : (min_ + max_) / 2.0);
}

char* checked(void* object) {
  if (!object) errx(EXIT_FAILURE, "out of memory");
  return static_cast<char*>(object);
}

void* allocate_at(size_t site, size_t size) {
  if (site >= kSiteCount) errx(2, "there are only %zu sites", kSiteCount);
  return checked(kSizedSites[site](size));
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

void run_workload(const std::string& line) {
  const std::map<std::string, void (*)()> shapes = {
      {"churn", churn},   {"phases", phases},       {"cache", cache},
      {"bursts", bursts}, {"queue", queue},         {"short_threads", short_threads},
      {"tables", tables}, {"generated", generated}, {"aligned", aligned},
      {"drift", drift},   {"regrow", regrow},       {"latency", latency},
  };
  std::istringstream words(line);
  std::string shape;
  words >> shape;
  if (!shapes.contains(shape)) errx(2, "there is no shape called '%s'", shape.c_str());
  for (std::string word; words >> word;) parse(word);
  use_small_stacks();
  shapes.at(shape)();
  if (!unread.empty()) errx(2, "%s takes no %s=", shape.c_str(), unread.begin()->c_str());
}
