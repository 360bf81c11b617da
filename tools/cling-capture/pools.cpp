#include "pools.h"

#include <algorithm>
#include <bit>
#include <climits>

namespace cling::capture {
namespace {

using site::SiteIdentity;
using site::SiteTable;

constexpr size_t kLongestName = 16 * kKiB;
constexpr size_t kLongestBuildId = 64;

// The library may have been compiled with another C++ library, which has the two words the other
// way round. No address is as small as a length.
std::string read_name(Memory& memory, std::string_view name) {
  const auto words = std::bit_cast<std::array<uintptr_t, 2>>(name);
  const auto [length, address] = std::minmax(words[0], words[1]);
  return memory.text(address, std::min(length, kLongestName));
}

}  // namespace

Pools::Pools(Memory& memory, const Runtime& runtime, std::span<const Module> loaded)
    : memory_(memory),
      table_(runtime.get<SiteTable>(&Layout::sites)),
      loaded_(loaded),
      count_(memory.value<uint32_t>(CLING_MEMBER(SiteTable, table_, count_))) {
  const auto* modules = runtime.get<site::ModuleArray>(&Layout::modules);
  const auto count = memory.value<uint32_t>(address_of(runtime.layout.module_count));
  for (size_t number = 1; number <= count; ++number) {
    const site::Module* known = memory.element(modules, number);
    if (known == nullptr) break;
    indices_.push_back(index_of(*memory.copy(known)));
  }
}

// A module that was loaded again lies elsewhere.
size_t Pools::index_of(const site::Module& known) {
  Module gone;
  gone.build_id = memory_.bytes(address_of(known.build_id.data()),
                                std::min(known.build_id.size(), kLongestBuildId));
  gone.binary.path = memory_.text(address_of(known.path), PATH_MAX);
  auto found = std::ranges::find_if(loaded_, [&](const Module& module) {
    return module.load_bias == known.load_bias && module.build_id == gone.build_id;
  });
  if (found == loaded_.end() && !gone.build_id.empty())
    found = std::ranges::find(loaded_, gone.build_id, &Module::build_id);
  if (found != loaded_.end()) return found - loaded_.begin();
  unloaded_.push_back(std::move(gone));
  return loaded_.size() + unloaded_.size() - 1;
}

Place Pools::place_of(site::Location location) const {
  const size_t index = location.module - size_t{1};
  return {index < indices_.size() ? std::optional(indices_[index]) : std::nullopt, location.offset};
}

Place Pools::place_of(uintptr_t address) const {
  const Module* module = module_at(loaded_, address);
  if (module == nullptr) return {std::nullopt, address};
  return {module - loaded_.data(), address - module->load_bias};
}

std::optional<PoolIdentity> Pools::identity_of(Site site) const {
  using Records = decltype(SiteTable::records_);
  const auto* records = pointer_to<const Records>(CLING_MEMBER(SiteTable, table_, records_));
  if (!site || site.id() > count_) return std::nullopt;
  const auto record = memory_.copy(memory_.element(records, site.id()));
  const SiteIdentity& identity = record->identity;
  PoolIdentity pool{std::min(identity.kind, SiteIdentity::Kind::kEverything),
                    read_name(memory_, identity.name),
                    {},
                    record->first_size};
  for (size_t index = 0; index < std::min(identity.chain.size(), site::kLongestChain); ++index)
    pool.frames.push_back(place_of(memory_.value<site::Location>(address_of(identity.chain.data()) +
                                                                 index * sizeof(site::Location))));
  return pool;
}

}  // namespace cling::capture
