#include "site/sites.h"

#include <array>
#include <span>

#include "site/code.h"
#include "site/facts.h"
#include "site/prefixes.h"
#include "site/routes.h"
#include "support/options.h"

namespace cling::site {

constinit SiteTable sites;
constinit PublishedTable<Route> routes;

namespace {

using Kind = SiteIdentity::Kind;
using Chain = std::span<const uintptr_t>;

constinit Prefixes prefixes;
constinit RouteWatcher route_watcher = nullptr;

// What a chain's last frame turns out to be: a wrapper with a rule, or a site of some kind.
struct Verdict {
  Kind kind;
  FrameRule rule = {};
};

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

Verdict judge(CodeReader& code, Frame frame, size_t length, size_t size, SizeArgument argument,
              bool may_be_constant) {
  if (options.sites != Sites::kUnwind) return {Kind::kChain};
  const uintptr_t address = frame.return_address();
  const bool is_first = length == 1;
  if (may_be_constant &&
      passes_constant_size(code, address, size, is_first ? std::optional(argument) : std::nullopt))
    return {Kind::kConstant};
  // The first frame may hand the object over through a parameter, which decoding does not see.
  if (!is_first && !is_wrapper(code, address)) return {Kind::kChain};
  return {Kind::kUnresolved, length < kLongestChain ? frame_rule_of(code, frame) : FrameRule()};
}

// The functions from here to learn() need the site lock.

void retire(Route& route) {
  if (!route.is_set()) return;
  route.clear();
  if (route_watcher != nullptr) route_watcher(route.key);
}

Site intern(const SiteIdentity& identity, size_t first_size) {
  if (options.sites != Sites::kNone) return sites.intern(identity, first_size);
  SiteIdentity everything;
  everything.kind = Kind::kEverything;
  return sites.intern(everything, first_size);
}

std::optional<SiteIdentity> identify(Chain chain, Kind kind) {
  SiteIdentity identity;
  identity.kind = kind;
  for (const uintptr_t address : chain) {
    const std::optional<Location> location = locate(address);
    if (!location) return std::nullopt;
    identity.locations[identity.length++] = *location;
    // Generated code has no unwind information, and may be anything by the next call.
    if (location->module == 0) identity.kind = Kind::kUnresolved;
  }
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
  Route* route = routes.find_or_add(key);
  if (route == nullptr) return {};
  if (const Way way = way_of(route, size)) return way;
  // This is a second size, so the call is not constant after all.
  if (verdict.kind == Kind::kConstant && route->is_set()) return {};

  std::optional<SiteIdentity> identity = identify(chain, verdict.kind);
  if (!identity) return {};
  identity->refines = named;
  if (named) identity->name = sites[named].identity.name;
  if (verdict.rule) {
    if (const Prefix prefix = prefixes.add(key); prefix != kEmptyPrefix) {
      // This retires the pool of a call that seemed constant.
      retire(*route);
      route->step = Step(prefix, verdict.rule);
      return {Site(), route->step};
    }
  }
  // A module that comes back may start with another size, which its old pool must not get.
  if (verdict.kind == Kind::kConstant) identity->tag = size;
  const Site site = verdict.rule ? sites.intern_overflow(*identity) : intern(*identity, size);
  if (site) lead_to(*route, site, size);
  return {site, Step()};
}

void forget_routes(Extent code) {
  for (Route& route : routes.entries()) {
    if (!route.is_set() || !prefixes.passes_through(route.key, code)) continue;
    const Step step = route.step;
    retire(route);
    if (step) prefixes.remove(step.prefix());
  }
}

}  // namespace

Site resolve(Frame caller, size_t size, SizeArgument argument, Prefix first) {
  const Prefixes::Origin origin = prefixes.origin_of(first);
  std::array<uintptr_t, kLongestChain> addresses{};
  CodeReader code;
  Prefix prefix = first;
  for (size_t length = 1;; ++length) {
    addresses[length - 1] = caller.return_address() & (route_key(1, 0) - 1);
    const uint64_t key = route_key(prefix, addresses[length - 1]);
    Way way = way_of(routes.find(key), size);
    // A verdict of "constant" falls if the route has seen another size, so two tries are enough.
    for (const bool may_be_constant : {true, false}) {
      if (way) break;
      if (may_be_constant && length == 1 && origin.is_wrapper) continue;
      way = learn(key, {addresses.data(), length}, size,
                  judge(code, caller, length, size, argument, may_be_constant), origin.named);
    }
    if (!way.step) return way.site;
    caller = way.step.take(caller);
    prefix = way.step.prefix();
  }
}

Prefix prefix_for(Site named, bool is_wrapper) {
  const os::Hold hold(site_lock);
  SiteRecord& record = sites[named];
  if (record.prefix == kEmptyPrefix) record.prefix = prefixes.add_origin({named, is_wrapper});
  return record.prefix;
}

Site resolve_address(uintptr_t address, size_t size) {
  address &= route_key(1, 0) - 1;
  const uint64_t key = route_key(kExplicitPrefix, address);
  const Way way = way_of(routes.find(key), size);
  return way ? way.site : learn(key, {&address, 1}, size, {Kind::kChain}).site;
}

Site resolve_name(uint64_t tag, std::string_view name, size_t first_size) {
  SiteIdentity identity;
  identity.kind = Kind::kNamed;
  identity.tag = tag;
  identity.name = name;
  const os::Hold hold(site_lock);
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
  const Site refined = sites.intern(identity, first_size);
  // An overflow pool stands for many tags, and is looked up again each time.
  if (refined && sites[refined].identity.refines == site) {
    sites[refined].next_refinement = record.first_refinement;
    record.first_refinement = refined;
  }
  return refined;
}

void set_route_watcher(RouteWatcher watcher) { route_watcher = watcher; }

void note_release(const void* pointer) {
  if (!may_be_link_map(pointer)) return;
  const os::Hold hold(site_lock);
  const Extent code = remove_loaded_module(pointer);
  if (code.empty()) return;
  forget_routes(code);
  forget_facts(code);
}

}  // namespace cling::site
