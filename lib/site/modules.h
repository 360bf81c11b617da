// The programs and libraries that sites lie in. A module keeps its number when it is unloaded, and
// has it again when it comes back, so that it finds its old pools.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "os/extent.h"
#include "os/processor.h"
#include "site/loaded.h"
#include "support/growing_array.h"

namespace cling::site {

struct Module {
  // As the loader gave it; empty for the program itself.
  const char* path;
  // May be empty.
  std::span<const std::byte> build_id;
  // Stands for the build ID in a module that has none and can be unloaded.
  uint64_t code_hash;
  // What was added to its addresses when it was first loaded.
  uintptr_t load_bias;
};

// An address that does not depend on where its module was loaded.
struct Location {
  static constexpr unsigned kModuleBits = 64 - os::kAddressBits;

  uint64_t offset : os::kAddressBits;
  // From 1. Zero is generated code, and `offset` is then the address.
  uint64_t module : kModuleBits;

  bool operator==(const Location&) const = default;
};

inline constexpr size_t kModuleLimit = size_t{1} << Location::kModuleBits;
using ModuleArray = GrowingArray<Module, kModuleLimit, 8>;

// Modules are numbered from 1 to module_count(), and never change. These take no lock.
uint32_t module_count();
const Module& module_of(uint32_t number);
// See support/layout.h.
void publish_modules();

// The rest of these need no site lock.

// May be empty.
std::span<const std::byte> build_id_of(const Loaded& module);
bool is_in_module(uintptr_t address);
bool are_in_one_module(uintptr_t first, uintptr_t second);
// False until some address of a module with Go code has been located.
bool is_in_go_module(uintptr_t address);

// The rest need the site lock.

// Nothing if the meta-heap is exhausted.
std::optional<Location> locate(uintptr_t address);

// The addresses that the module had, or an empty extent if `link_map` is not one's.
Extent remove_loaded_module(const void* link_map);

}  // namespace cling::site
