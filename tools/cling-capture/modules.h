// The target's programs and libraries.
#pragma once

#include <elf.h>

#include <string>
#include <vector>

#include "target.h"

namespace cling::capture {

struct Module {
  const Elf64_Phdr* segment(uint32_t type) const;

  Binary binary;
  std::string build_id;

  // The rest is for one that is loaded.
  Extent extent;
  uintptr_t load_bias = 0;
  std::string_view processor;
  std::vector<Elf64_Phdr> segments;
  bool is_program = false;
  bool has_go_code = false;
  bool counts_references = false;
  // Where Cling's notes lead, or zero.
  uintptr_t marker = 0;
  uintptr_t layout = 0;
};

// Those that are loaded, by address.
std::vector<Module> find_modules(Target& target);

// Null if there is none. `loaded` is sorted by address.
const Module* module_at(std::span<const Module> loaded, uintptr_t address);

}  // namespace cling::capture
