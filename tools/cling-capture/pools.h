// What each pool stands for, from the target's table of sites.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "memory.h"
#include "modules.h"
#include "runtime.h"
#include "site/site_table.h"

namespace cling::capture {

struct Place {
  // An index into the loaded modules, and past those into unloaded(). None for generated code.
  std::optional<size_t> module;
  // Of the return address.
  uint64_t offset;
};

struct PoolIdentity {
  site::SiteIdentity::Kind kind = site::SiteIdentity::Kind::kUnresolved;
  std::string name;
  // Innermost first.
  std::vector<Place> frames;
  uint64_t first_size = 0;
};

class Pools {
 public:
  // It knows the sites that there are by now.
  Pools(Memory& memory, const Runtime& runtime, std::span<const Module> loaded);

  // Nothing if there is no such site.
  std::optional<PoolIdentity> identity_of(Site site) const;
  Place place_of(uintptr_t address) const;
  // The modules that sites lie in, and that have gone since.
  const std::vector<Module>& unloaded() const { return unloaded_; }

 private:
  size_t index_of(const site::Module& known);
  Place place_of(site::Location location) const;

  Memory& memory_;
  const site::SiteTable* table_;
  const std::span<const Module> loaded_;
  std::vector<Module> unloaded_;
  uint32_t count_;
  // For each of the runtime's module numbers, less one.
  std::vector<size_t> indices_;
};

}  // namespace cling::capture
