#include "heap/route_cache.h"

#include <algorithm>

#include "heap/threads.h"
#include "os/pages.h"
#include "os/sealed.h"
#include "site/sites.h"
#include "support/meta_heap.h"

namespace cling::heap {

alignas(2 * sizeof(CachedRoute)) CLING_SEALED
    constinit std::array<CachedRoute, 2> RouteView::nothing{};

CachedRoute& RouteView::place_for(uint64_t key, size_t chance) const {
  if (CachedRoute* entry = find(key)) return *entry;
  CachedRoute& first = *first_place(key);
  CachedRoute& other = other_place(first);
  return first.key != 0 && (other.key == 0 || chance % 2 == 0) ? other : first;
}

void RouteView::forget(uint64_t key) const {
  CachedRoute& first = *first_place(key);
  for (CachedRoute* entry : {&first, &other_place(first)})
    if (entry->key == key) entry->key = 0;
}

namespace {

static_assert(std::has_single_bit(sizeof(CachedRoute)));

constexpr size_t kFewestEntries = 128;
constexpr size_t kMostEntries = 131072;
// A table grows once each entry has missed this often on average, so light threads keep small ones.
constexpr size_t kMissesPerEntry = 2;

struct Snapshot {
  size_t exact_size = 0;
  Site exact_site;
  Site site;
  uint64_t step = 0;

  bool operator==(const Snapshot&) const = default;
};

Snapshot read_route(uint64_t key) {
  const site::Route* route = site::routes->find(key);
  if (route == nullptr) return {};
  const Snapshot snapshot{route->exact_size, route->exact_site, route->site,
                          std::bit_cast<uint64_t>(route->step.load())};
  // A route that is being written has its exact site without the size. A bin made from that would
  // keep slots that are too small.
  const bool is_torn =
      snapshot.exact_site && site::sites[snapshot.exact_site].first_size != snapshot.exact_size;
  return is_torn ? Snapshot() : snapshot;
}

void grow(ThreadHeap& heap) {
  const RouteView old = heap.routes;
  const size_t count = old.has_table() ? old.entries().size() * 4 : kFewestEntries;
  heap.route_misses = 0;
  if (count > kMostEntries) return;
  // Every thread may have the smallest.
  if (old.has_table() && !heap.borrower().pay_for_table(count * sizeof(CachedRoute))) return;
  auto* entries = meta_heap::create_zeroed_array<CachedRoute>(count, os::page_size());
  if (entries == nullptr) return;
  {
    const os::Hold hold(heap.lock());
    heap.routes = RouteView({entries, count});
    for (const CachedRoute& entry : old.entries())
      if (entry.key != 0) heap.routes.place_for(entry.key, 0).copy_from(entry);
  }
  if (old.has_table())
    os::discard(Extent::at(address_of(old.entries().data()), old.entries().size_bytes()));
}

void note_miss(ThreadHeap& heap) {
  if (++heap.route_misses > heap.routes.entries().size() * kMissesPerEntry) grow(heap);
  this_thread.routes = heap.routes;
}

// A copy is removed when its route changes, except that it may date from just before the route
// got its site for other sizes.
bool is_cached(const CachedRoute* entry, const Snapshot& route) {
  return entry != nullptr && (entry->hop == site::Hop::kArrived || !route.site);
}

void store(ThreadHeap& heap, uint64_t key, const Snapshot& route, site::Hop hop) {
  CachedRoute& entry = heap.routes.place_for(key, count_bits(heap.route_misses));
  const auto step = std::bit_cast<site::Step>(route.step);
  // Relaxed: other threads read only the key. The fence is for a fork, which copies the rest too.
  entry.key.store(0, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  entry.bin = &no_bin;
  if (step) {
    entry.exact_size = site::route_key(step.prefix(), 0);
    entry.onward = 0;
    entry.hop = hop;
  } else {
    entry.exact_size = route.exact_site ? route.exact_size : SIZE_MAX;
    entry.onward = (route.exact_site ? route.exact_site : route.site).id();
    entry.hop = route.site == entry.site() ? site::Hop::kArrived : site::Hop::kNone;
  }
  // Either forget_route() sees this key, or the second reading sees the change that it follows.
  // That takes sequential consistency on both sides, which a lock does not give.
  entry.key = key;
  if (read_route(key) != route) entry.key = 0;
}

}  // namespace

site::Destination follow_and_cache(Frame caller, size_t size, site::Prefix first) {
  ThreadHeap& heap = *this_thread.own;
  // A thread that takes over a heap has yet to see its table.
  this_thread.routes = heap.routes;
  site::HopPlanner hops;
  bool has_missed = false;
  for (uint64_t key = site::route_key(first, caller.return_address());;) {
    const Snapshot route = read_route(key);
    const auto step = std::bit_cast<site::Step>(route.step);
    const bool is_exact = route.exact_site && route.exact_size == size;
    if (!is_exact && !step && !route.site) return {};
    const site::Hop hop = step ? hops.add(step.rule()) : site::Hop::kNone;
    if (!is_cached(heap.routes.find(key), route)) {
      if (!std::exchange(has_missed, true)) note_miss(heap);
      if (heap.routes.has_table()) store(heap, key, route, hop);
    }
    if (is_exact) return {route.exact_site, true};
    if (!step) return {route.site, false};
    key = site::route_key(step.prefix(), step.take(caller));
  }
}

void forget_route(uint64_t key) {
  threads::for_each_heap([key](ThreadHeap& heap) {
    const os::Hold hold(heap.lock());
    heap.routes.forget(key);
  });
}

}  // namespace cling::heap
