#include "one_time.h"

#include <tuple>

#include "heap/one_time.h"
#include "mirror.h"
#include "site/prefixes.h"

namespace cling::capture {
namespace {

using heap::one_time::Record;
using site::Prefix;
using site::Prefixes;
using site::Route;
using site::Snapshot;
using Kind = site::SiteIdentity::Kind;

// Where a call's chain leads: to a pool, or else to a site that the target would make.
struct Found {
  Site site;
  Kind kind = Kind::kUnresolved;
  std::string name;
  std::vector<uintptr_t> chain;
};

// The counterpart of Snapshot::resolve(). It follows the target's routes as far as they go.
class Resolver {
 public:
  Resolver(Memory& memory, const Runtime& runtime, const Pools& pools)
      : memory_(memory),
        pools_(pools),
        routes_(memory.copy(runtime.get<Routes>(&Layout::routes))),
        prefixes_(CLING_MEMBER(Prefixes, runtime.layout.prefixes, entries_)) {}

  Found resolve(const Snapshot* address, size_t size) {
    Copy<Snapshot, UINT8_MAX * sizeof(uint64_t)> snapshot;  // NOLINT(*-member-init)
    memory_.read(address_of(address), snapshot.bytes);
    // With room for any index.
    std::array<uintptr_t, (UINT64_MAX >> Snapshot::kIndexShift) + 1> stack{};
    const Extent copy = snapshot->unpack(stack);
    const auto is_in_copy = [copy](uintptr_t word) { return copy.contains(word); };
    const SizeArgument argument = std::min(snapshot->argument_, SizeArgument::kSecondTimesThird);
    const Prefixes::Origin origin = origin_of(snapshot->first_);

    Found found;
    if (const auto named = pools_.identity_of(origin.named)) found.name = named->name;
    std::optional<Prefix> prefix = snapshot->first_;
    for (Frame frame = Frame::above(stack.data()); found.chain.size() < site::kLongestChain;) {
      found.chain.push_back(frame.return_address() & site::kAddressMask);
      const auto route = find_route(std::exchange(prefix, std::nullopt), found.chain.back());
      found.site =
          route->exact_size == size && route->exact_site.load() ? route->exact_site : route->site;
      if (found.site) break;

      FrameRule rule = route->step.load().rule();
      if (route->step.load()) {
        prefix = route->step.load().prefix();
      } else {
        const bool may_be_constant = !route->is_set() && !has_other_size(found.chain, size) &&
                                     (found.chain.size() > 1 || !origin.is_wrapper);
        const auto verdict = mirror::judge(found.chain, size, argument, may_be_constant);
        if (!verdict) break;
        if (!verdict->name.empty()) found.name = verdict->name;
        if (verdict->kind == Kind::kConstant) constant_sizes_[found.chain] = size;
        found.kind = verdict->kind;
        rule = verdict->rule;
      }
      if (!rule || !rule.step(frame, is_in_copy) || frame.return_address() == site::kUnreadable ||
          is_in_copy(frame.return_address()))
        break;
    }
    return found;
  }

 private:
  using Routes = PublishedTable<Route>;
  static constexpr size_t kMostProbes = 256;

  // A second size shows that a call is not constant after all.
  bool has_other_size(const std::vector<uintptr_t>& chain, size_t size) const {
    const auto known = constant_sizes_.find(chain);
    return known != constant_sizes_.end() && known->second != size;
  }

  // Zeroes if there is none.
  Copy<Route> find_route(std::optional<Prefix> prefix, uintptr_t address) {
    const uint64_t key = site::route_key(prefix.value_or(0), address);
    for (size_t probe = 0; prefix && probe < kMostProbes; ++probe) {
      const size_t offset = (Routes::spread(key) + probe * sizeof(Route)) & routes_->offset_mask_;
      const auto route = memory_.copy<Route>(address_of(routes_->entries_.load()) + offset);
      if (route->key == key) return route;
      if (route->key == 0) break;
    }
    return {};
  }

  Prefixes::Origin origin_of(Prefix prefix) {
    if (prefix == site::kEmptyPrefix) return {};
    const auto* entries = pointer_to<const decltype(Prefixes::entries_)>(prefixes_);
    return Prefixes::origin_in(memory_.copy(memory_.element(entries, prefix))->key);
  }

  Memory& memory_;
  const Pools& pools_;
  const Copy<Routes> routes_;
  const uintptr_t prefixes_;
  std::map<std::vector<uintptr_t>, size_t> constant_sizes_;
};

// The walk of the heap has taken these pages for retained ones.
void count_pages(Target& target, const Record& record, MemoryUse& use) {
  const bool is_swept = record.state == Record::State::kSwept;
  const size_t bytes =
      target.resident_bytes(record.extent()).value_or(is_swept ? 0 : record.size());
  (record.state == Record::State::kLive ? use.live : use.free_slots) += bytes;
  if (target.facts().resident_bytes) use.retained = less(use.retained, bytes);
}

}  // namespace

std::map<uint32_t, PoolIdentity> count_one_time(Memory& memory, const Runtime& runtime,
                                                std::span<const Module> modules, const Pools& pools,
                                                Ledger& ledger) {
  const auto count = memory.value<size_t>(address_of(runtime.layout.one_time_count));
  if (count == 0) return {};
  mirror::start(memory.target(), runtime, modules);
  Resolver resolver(memory, runtime, pools);
  std::map<uint32_t, PoolIdentity> unlearned;
  std::map<std::tuple<std::vector<uintptr_t>, std::string, Kind>, Site> by_chain;

  // Freed objects too, so that a site has the same number in every capture.
  const auto find_site = [&](const Snapshot* snapshot, size_t size, size_t number) {
    const Found found = resolver.resolve(snapshot, size);
    if (found.site) return found.site;
    const auto [entry, is_new] = by_chain.try_emplace(
        {found.chain, found.name, found.kind}, static_cast<uint32_t>(kFirstUnlearnedId + number));
    if (is_new) {
      PoolIdentity& pool = unlearned[entry->second.id()] = {found.kind, found.name, {}, size};
      for (const uintptr_t address : found.chain) pool.frames.push_back(pools.place_of(address));
    }
    return entry->second;
  };

  const auto* records = runtime.get<heap::one_time::Records>(&Layout::one_time_records);
  std::map<std::pair<const Snapshot*, size_t>, Site> by_call;
  for (size_t number = 0; number < std::min(count, heap::one_time::kMostObjects); ++number) {
    const auto record = memory.copy(memory.element(records, number));
    const Snapshot* snapshot = record->origin.snapshot;
    const size_t first_size = record->origin.size;
    if (snapshot == nullptr) continue;
    Site& site = by_call[{snapshot, first_size}];
    if (!site) site = find_site(snapshot, first_size, number);
    const size_t objects = record->state == Record::State::kLive ? 1 : 0;
    Tally& tally = ledger[site];
    tally.add(objects, objects * record->size(), record->size());
    tally.one_time_objects += objects;
    tally.one_time_bytes += objects * record->size();
    count_pages(memory.target(), *record, ledger.memory);
  }
  return unlearned;
}

}  // namespace cling::capture
