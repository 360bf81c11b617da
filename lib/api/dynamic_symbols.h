// Looks names up in one loaded module. Unlike dlsym it never allocates, leaves dlerror alone, and
// does not mistake an executable's stub for a function whose address it takes for a definition.

#pragma once

#include <link.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace cling {

class DynamicSymbols {
 public:
  using Symbol = ElfW(Sym);
  using Segment = ElfW(Phdr);

  static std::optional<DynamicSymbols> of_module_at(uintptr_t address);

  // A part of the table that holds every version of the name, among other symbols.
  std::span<Symbol> candidates(std::string_view name) const;
  bool is_definition_of(const Symbol& symbol, std::string_view name) const;
  const Symbol* find(std::string_view name) const;

  uintptr_t load_bias() const { return load_bias_; }
  uintptr_t table_address() const { return reinterpret_cast<uintptr_t>(symbols_); }

  // The loaded segment that holds the address, if this module has one.
  const Segment* segment_of(uintptr_t address) const;

 private:
  explicit DynamicSymbols(const dl_phdr_info& module);

  template <typename Table>
  Table* table(ElfW(Sxword) tag) const;

  uintptr_t load_bias_;
  std::span<const Segment> segments_;
  Symbol* symbols_;
  const char* names_;
  const uint32_t* gnu_hash_table_;
  const uint32_t* sysv_hash_table_;
};

}  // namespace cling
