// A preloaded library that records, for every new object, the pool that Cling's site layer gives it
// and the call stack behind it. glibc supplies the memory. harness/isolation.py judges the record.
//
// It records the first thread only, and writes one JSON object a line to $PROBE_OUTPUT at exit.

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <map>
#include <new>

#include "return_watch.h"
#include "site/routes.h"
#include "site/sites.h"
#include "site/stack.h"
#include "support/options.h"

extern "C" {
void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* object, size_t size);
void* __libc_memalign(size_t alignment, size_t size);
}

namespace {

using cling::Frame;
using cling::SizeArgument;

constexpr size_t kDepth = 10;
// A function may return the object on one path and not on another, so each stack is watched again.
constexpr size_t kWatchesPerStack = 4;

struct Key {
  uint32_t pool;
  std::array<uintptr_t, kDepth> stack;
  auto operator<=>(const Key&) const = default;
};

struct Tally {
  size_t count = 0;
  size_t smallest = SIZE_MAX;
  size_t largest = 0;
  size_t frames_that_returned_it = 0;
};

// Set on the first thread from start() to finish(), except while the probe itself runs.
constinit thread_local std::map<Key, Tally>* tallies = nullptr;

void* record(void* object, size_t size, Frame caller, SizeArgument argument) {
  auto* const all = std::exchange(tallies, nullptr);
  if (all == nullptr) return object;
  end_watch();
  cling::Site site = cling::site::follow_routes(caller, size).site;
  if (!site) site = cling::site::resolve(caller, size, argument);
  Key key{site.id(), {}};
  cling::site::capture_stack(caller, key.stack);

  Tally& tally = (*all)[key];
  tally.smallest = std::min(tally.smallest, size);
  tally.largest = std::max(tally.largest, size);
  if (++tally.count <= kWatchesPerStack)
    watch_returns(caller, cling::Extent::at(cling::address_of(object), size + 1),
                  tally.frames_that_returned_it);
  tallies = all;
  return object;
}

[[gnu::constructor]] void start() {
  const char* text = std::getenv("CLING_OPTIONS");
  if (cling::Text errors; text != nullptr && !parse_options(text, "probe", cling::options, errors))
    std::abort();
  cling::site::note_first_thread();
  tallies = new std::map<Key, Tally>;
}

[[gnu::destructor]] void finish() {
  const auto* all = std::exchange(tallies, nullptr);
  const char* path = std::getenv("PROBE_OUTPUT");
  if (all == nullptr || path == nullptr) return;
  std::ofstream out(path);
  for (const auto& [key, tally] : *all) {
    const bool is_unresolved = cling::site::sites[cling::Site(key.pool)].identity.kind ==
                               cling::site::SiteIdentity::Kind::kUnresolved;
    out << "{\"pool\": " << (is_unresolved ? "-" : "") << key.pool << ", \"count\": " << tally.count
        << ", \"smallest\": " << tally.smallest << ", \"largest\": " << tally.largest
        << ", \"returns\": " << tally.frames_that_returned_it << ", \"stack\": [" << key.stack[0];
    for (size_t depth = 1; depth < kDepth; ++depth) out << ", " << key.stack[depth];
    out << "]}\n";
  }
}

}  // namespace

#define RECORD(object, size, argument) record(object, size, CLING_CALLER(), SizeArgument::argument)

extern "C" {

void* malloc(size_t size) { return RECORD(__libc_malloc(size), size, kFirst); }

void* calloc(size_t count, size_t size) {
  return RECORD(__libc_calloc(count, size), count * size, kFirstTimesSecond);
}

// A live object keeps its site.
void* realloc(void* object, size_t size) {
  if (object != nullptr) return __libc_realloc(object, size);
  return RECORD(__libc_malloc(size), size, kSecond);
}

void* aligned_alloc(size_t alignment, size_t size) {
  return RECORD(__libc_memalign(alignment, size), size, kSecond);
}

int posix_memalign(void** result, size_t alignment, size_t size) {
  *result = RECORD(__libc_memalign(alignment, size), size, kThird);
  return *result == nullptr ? ENOMEM : 0;
}
}

// The workloads never run out of memory.
void* operator new(size_t size) { return RECORD(__libc_malloc(size), size, kFirst); }
void* operator new[](size_t size) { return RECORD(__libc_malloc(size), size, kFirst); }

void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return RECORD(__libc_malloc(size), size, kFirst);
}

void* operator new(size_t size, std::align_val_t alignment) {
  return RECORD(__libc_memalign(static_cast<size_t>(alignment), size), size, kFirst);
}
