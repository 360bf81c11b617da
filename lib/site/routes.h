// The cache that turns a call into a site: a tree of return addresses, innermost at the root, kept
// in one hash table that all threads read and the common path never writes.
#pragma once

#include <atomic>
#include <cstdint>

#include "os/processor.h"
#include "site/frame.h"
#include "site/site.h"
#include "site/stack_bounds.h"
#include "support/moved.h"
#include "support/published_table.h"

namespace cling::site {

// Numbers a chain that goes on. With the next address it makes a key, so that chains are compared
// whole and never by hash.
using Prefix = uint32_t;

inline constexpr Prefix kEmptyPrefix = 0;
// For an address that the program passed in, and that is not on the stack.
inline constexpr Prefix kExplicitPrefix = 1;
inline constexpr Prefix kPrefixLimit = 1U << (64 - os::kAddressBits);

inline constexpr uintptr_t kAddressMask = (uintptr_t{1} << os::kAddressBits) - 1;
// In place of a return address that a step could not read.
inline constexpr uintptr_t kUnreadable = 0;

constexpr uint64_t route_key(Prefix prefix, uintptr_t address) {
  return uint64_t{prefix} << os::kAddressBits | address;
}

// The way on from a wrapper's frame. One word, so that it is read all at once. Zero is none.
class Step {
 public:
  constexpr Step() = default;
  constexpr Step(Prefix prefix, FrameRule rule)
      : bits_(uint64_t{prefix} << FrameRule::kBits | rule.bits()) {}

  constexpr explicit operator bool() const { return bits_ != 0; }
  constexpr Prefix prefix() const { return static_cast<Prefix>(bits_ >> FrameRule::kBits); }
  constexpr FrameRule rule() const { return FrameRule(bits_); }

  // Moves to the caller's frame, and gives its return address or kUnreadable.
  uintptr_t take(Frame& frame) const {
    if (!step_out(rule(), frame, Ask::kUnlessProven)) return kUnreadable;
    return frame.return_address() & kAddressMask;
  }

 private:
  static_assert(FrameRule::kBits <= os::kAddressBits);
  uint64_t bits_ = 0;
};

// What follows from one more address. Written under the site lock. Loading a site shows its record,
// and loading a step shows that the routes of its prefix's former chain are gone.
struct Route {
  std::atomic<uint64_t> key;
  // A request of this size goes to `exact_site`, whose first size it is. Published after that site.
  std::atomic<size_t> exact_size;
  std::atomic<Site> exact_site;
  // Any other size goes here, or takes the step. With neither, it is a second size at a call that
  // seemed constant.
  std::atomic<Site> site;
  std::atomic<Step> step;

  bool is_set() const { return exact_site.load() || site.load() || step.load(); }

  void clear() {
    exact_size = 0;
    exact_site = Site();
    site = Site();
    step = Step();
  }

  void copy_from(const Route& other) {
    exact_site = other.exact_site.load();
    exact_size = other.exact_size.load();
    site = other.site.load();
    step = other.step.load();
  }
};

extern constinit Moved<PublishedTable<Route>> routes;

struct Destination {
  // No site if the cache does not know.
  Site site;
  // Whether the request has the site's first size.
  bool is_first_size = false;
};

// One table look-up for each frame, and one load from the stack for each step. `key` is that of the
// frame's route. Both become those of the last route that is looked for.
[[gnu::always_inline]] inline Destination follow_routes(uint64_t& key, Frame& frame, size_t size) {
  for (;;) {
    const Route* route = routes->find(key);
    if (route == nullptr) [[unlikely]]
      return {};
    // Zero is also the size of a route that is being written, so it proves nothing.
    if (route->exact_size == size) return {route->exact_site, size != 0};
    const Step step = route->step;
    if (!step) return {route->site, false};
    key = route_key(step.prefix(), step.take(frame));
  }
}

inline Destination follow_routes(Frame frame, size_t size, Prefix first = kEmptyPrefix) {
  uint64_t key = route_key(first, frame.return_address());
  return follow_routes(key, frame, size);
}

}  // namespace cling::site
