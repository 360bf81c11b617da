#include "site/sites.h"

#include <array>
#include <span>

#include "os/sealed.h"
#include "site/facts.h"
#include "site/generated_code.h"
#include "site/imports.h"
#include "site/link_map_filter.h"
#include "site/prefixes.h"
#include "site/routes.h"
#include "site/stack_bounds.h"
#include "site/unwind_entry.h"
#include "site/verdict.h"
#include "support/layout.h"
#include "support/options.h"

namespace cling::site {

CLING_MOVED constinit Moved<SiteTable> sites;
CLING_MOVED constinit Moved<PublishedTable<Route>> routes;

namespace {

using Kind = SiteIdentity::Kind;

CLING_MOVED constinit Moved<Prefixes> prefixes;
CLING_SEALED constinit RouteWatcher route_watcher = nullptr;

// Where a route leads one request: to a site, onward, or nowhere yet.
struct Way {
  Site site;
  Step step;
  explicit operator bool() const { return site || step; }
};

Way way_of(const Route* route, size_t size) {
  if (route == nullptr) return {};
  if (route->exact_size == size)
    if (const Site site = route->exact_site) return {site, {}};
  return {route->site, route->step};
}

// A wrong rule takes any word for a return address, and each would become a pool. Those in a module
// may, and the first few others, since a coroutine's stack can start with any constant.
uintptr_t tame_stray(uintptr_t word) {
  constexpr uint32_t kMostStrays = 256;
  static constinit std::atomic<uint32_t> strays = 0;
  if (strays >= kMostStrays) return kUnreadable;
  ++strays;
  return word;
}

// What a chain has in place of `address`, so that there is a bound on routes and pools.
uintptr_t tame(CodeReader& code, Prefix prefix, uintptr_t address, bool is_first) {
  if (is_stand_in(address)) return kUnreadable;
  if (routes->find(route_key(prefix, address)) != nullptr) return address;
  if (is_in_module(address)) {
    const bool is_sound = is_first || find_unwind_entry(address).description != nullptr ||
                          can_be_return_address(code, address);
    return is_sound ? address : tame_stray(address);
  }
  const bool is_sound = is_first || is_generated_call(code, address);
  return is_sound ? address_or_stand_in(address, is_first) : tame_stray(address);
}

Verdict verdict_on(CodeReader& code, Chain chain, size_t size, SizeArgument argument,
                   bool may_be_constant) {
  if (is_stand_in(chain.back())) return {.kind = Kind::kOverflow, .name = kGeneratedName};
  if (options.sites != Sites::kUnwind) return {Kind::kChain};
  return judge(code, chain, size, argument, may_be_constant);
}

// The functions from here to learn() need the site lock.

void retire(Route& route) {
  if (!route.is_set()) return;
  route.clear();
  if (route_watcher != nullptr) route_watcher(route.key);
}

Site intern(const SiteIdentity& identity, size_t first_size) {
  if (options.sites != Sites::kNone) return sites->intern(identity, first_size);
  SiteIdentity everything;
  everything.kind = Kind::kEverything;
  return sites->intern(everything, first_size);
}

// The identity refers to `locations`.
std::optional<SiteIdentity> identify(Chain chain, Kind kind, std::span<Location> locations) {
  SiteIdentity identity;
  identity.kind = kind;
  size_t length = 0;
  for (const uintptr_t address : chain) {
    if (address == kUnreadable && length > 0) {
      identity.kind = Kind::kUnresolved;
      break;
    }
    const std::optional<Location> location = locate(address);
    if (!location) return std::nullopt;
    locations[length++] = *location;
    // Generated code has no unwind information, and may be anything by the next call.
    if (location->module == 0) identity.kind = Kind::kUnresolved;
  }
  identity.chain = locations.first(length);
  return identity;
}

void lead_to(Route& route, Site site, size_t size) {
  const SiteRecord& record = sites[site];
  // A reader that has matched an earlier exact size may yet load exact_site, so a route that had
  // one gets no other. Zero is safe: it sends the reader here.
  if (route.exact_site.load()) {
    retire(route);
  } else if (record.first_size == size) {
    route.exact_site = site;
    route.exact_size = size;
    if (record.identity.kind == Kind::kConstant) return;
  }
  route.site = site;
}

Way learn(uint64_t key, Chain chain, size_t size, Verdict verdict, Site named = {}) {
  const os::Hold hold(site_lock);
  Route* route = routes->find_or_add(key);
  if (route == nullptr) return {};
  if (const Way way = way_of(route, size)) return way;
  // This is a second size, so the call is not constant after all.
  if (verdict.kind == Kind::kConstant && route->is_set()) return {};

  std::array<Location, kLongestChain> locations{};
  std::optional<SiteIdentity> identity = identify(chain, verdict.kind, locations);
  if (!identity) return {};
  identity->refines = named;
  if (named) identity->name = sites[named].identity.name;
  if (!verdict.name.empty()) identity->name = verdict.name;
  identity->is_generated =
      key != route_key(kExplicitPrefix, chain.back()) && identity->chain.back().module == 0;
  if (verdict.kind == Kind::kOverflow) {
    identity->kind = Kind::kOverflow;
    identity->tag = chain.back();
    identity->chain = identity->chain.first(chain.size() - 1);
  }
  if (prefixes->count() >= verdict.most_prefixes) verdict.rule = {};
  if (verdict.rule) {
    if (const Prefix prefix = prefixes->add(key); prefix != kEmptyPrefix) {
      // This retires the pool of a call that seemed constant.
      retire(*route);
      route->step = Step(prefix, verdict.rule);
      return {Site(), route->step};
    }
  }
  // A module that comes back may start with another size, which its old pool must not get.
  if (verdict.kind == Kind::kConstant) identity->tag = size;
  const Site site = verdict.rule ? sites->intern_overflow(*identity) : intern(*identity, size);
  if (site) lead_to(*route, site, size);
  return {site, Step()};
}

void forget_routes(Extent code) {
  for (Route& route : routes->entries()) {
    if (!route.is_set() || !prefixes->passes_through(route.key, code)) continue;
    const Step step = route.step;
    retire(route);
    if (step) prefixes->remove(step.prefix());
  }
}

// `take` gives the return address that a step leads to, or kUnreadable.
template <class Take>
Site walk(uintptr_t address, size_t size, SizeArgument argument, Prefix first, Take take) {
  const Prefixes::Origin origin = prefixes->origin_of(first);
  std::array<uintptr_t, kLongestChain> addresses{};
  CodeReader code;
  Prefix prefix = first;
  for (size_t length = 1;; ++length) {
    addresses[length - 1] = tame(code, prefix, address & kAddressMask, length == 1);
    const Chain chain(addresses.data(), length);
    const uint64_t key = route_key(prefix, chain.back());
    Way way = way_of(routes->find(key), size);
    // A verdict of "constant" falls if the route has seen another size, so two tries are enough.
    for (const bool may_be_constant : {true, false}) {
      if (way) break;
      if (may_be_constant && length == 1 && origin.is_wrapper) continue;
      const Verdict verdict = verdict_on(code, chain, size, argument, may_be_constant);
      way = learn(key, chain, size, verdict, origin.named);
    }
    if (!way.step) return way.site;
    prefix = way.step.prefix();
    address = take(way.step);
  }
}

}  // namespace

Site resolve(Frame caller, size_t size, SizeArgument argument, Prefix first) {
  Site site;
  call_with_room([&] {
    site = walk(caller.return_address(), size, argument, first,
                [&caller](Step step) { return step.take(caller); });
  });
  return site;
}

Resolution resolve_copy(Frame caller, size_t size, SizeArgument argument, Prefix first,
                        Extent copy) {
  const auto is_in_copy = [copy](uintptr_t address) { return copy.contains(address); };
  bool is_whole = true;
  const auto take = [&](Step step) {
    is_whole = is_whole && step.rule().step(caller, is_in_copy) &&
               caller.return_address() != kUnreadable && !is_in_copy(caller.return_address());
    return is_whole ? caller.return_address() : kUnreadable;
  };
  Site site;
  call_with_room([&] { site = walk(caller.return_address(), size, argument, first, take); });
  return {site, is_whole};
}

Prefix prefix_for(Site named, bool is_wrapper) {
  const os::Hold hold(site_lock);
  SiteRecord& record = sites[named];
  if (record.prefix == kEmptyPrefix) record.prefix = prefixes->add_origin({named, is_wrapper});
  return record.prefix;
}

Site resolve_address(uintptr_t address, size_t size) {
  address &= kAddressMask;
  const uint64_t key = route_key(kExplicitPrefix, address);
  const Way way = way_of(routes->find(key), size);
  return way ? way.site : learn(key, {&address, 1}, size, {Kind::kChain}).site;
}

Site resolve_name(uint64_t tag, std::string_view name, size_t first_size, uintptr_t caller) {
  SiteIdentity identity;
  identity.kind = Kind::kNamed;
  identity.tag = tag;
  identity.name = name;
  const os::Hold hold(site_lock);
  const std::optional<Location> call = caller != 0 ? locate(caller & kAddressMask) : std::nullopt;
  if (call) identity.chain = {&*call, 1};
  return intern(identity, first_size);
}

Site refine(Site site, uint64_t tag, std::string_view name, size_t first_size) {
  SiteRecord& record = sites[site];
  const auto find = [&] {
    Site found = record.first_refinement;
    while (found && sites[found].identity.tag != tag) found = sites[found].next_refinement;
    return found;
  };
  if (const Site found = find()) return found;
  if (options.sites == Sites::kNone) return site;

  const os::Hold hold(site_lock);
  if (const Site found = find()) return found;
  SiteIdentity identity = record.identity;
  identity.refines = site;
  identity.tag = tag;
  identity.name = name;
  const Site refined = sites->intern(identity, first_size);
  // An overflow pool stands for many tags, and is looked up again each time.
  if (refined && sites[refined].identity.refines == site) {
    sites[refined].next_refinement = record.first_refinement;
    record.first_refinement = refined;
  }
  return refined;
}

void publish() {
  layout.sites = &*sites;
  layout.routes = &*routes;
  layout.prefixes = &*prefixes;
  layout.copying_functions = functions_returning_first_argument();
  publish_modules();
}

void set_route_watcher(RouteWatcher watcher) { route_watcher = watcher; }

void note_release(const void* pointer) {
  if (!link_map_filter::may_hold(pointer)) return;
  loader::note_release(pointer);
  const os::Hold hold(site_lock);
  const Extent code = remove_loaded_module(pointer);
  if (code.empty()) return;
  forget_routes(code);
  forget_facts(code);
}

}  // namespace cling::site
