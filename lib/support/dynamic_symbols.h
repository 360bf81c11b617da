// Looks names up in one loaded module. Unlike dlsym it never allocates, leaves dlerror alone, and
// does not mistake an executable's stub for a function whose address it takes for a definition.

#pragma once

#include <link.h>

#include <cstdint>
#include <span>

#include "os/extent.h"
#include "os/libc.h"
#include "support/callback.h"

namespace cling {

class DynamicSymbols {
 public:
  using Symbol = ElfW(Sym);
  using Segment = os::Segment;
  using Relocation = ElfW(Rela);

  // In the order of loading, under the loader's lock.
  static void for_each_module(Callback<void(const DynamicSymbols&)> visit);
  // Takes no lock. It has no symbols if `segments` is empty.
  static DynamicSymbols of(const link_map& map, std::span<const Segment> segments);
  // It has no segments. Neither this nor a look-up calls a function by its name.
  static DynamicSymbols of_writable(const link_map& map) {
    return {map.l_addr, map.l_ld, true, {}};
  }

  std::span<Symbol> all() const;
  const char* name_of(const Symbol& symbol) const { return names_ + symbol.st_name; }
  // The default version.
  const Symbol* find(const char* name) const;
  bool imports(const char* name) const;
  // Zero if there is none.
  uintptr_t address_of_definition(const char* name) const;

  // Runs `change` while the table is writable. False if a policy refuses that.
  bool edit(Callback<void()> change) const;
  // Has every version of the name stand for another function, unless that is zero.
  void redirect(const char* name, uintptr_t function) const;
  // The same for the default version and its aliases, since another may take other arguments. An
  // indirect function stays one and gets `resolver`, so a thread in a look-up sees one word change.
  void redirect_default(const char* name, uintptr_t function, uintptr_t resolver) const;

  // Those that name a symbol.
  void for_each_relocation(Callback<void(const Relocation&, const Symbol&)> visit) const;

  // For a module such as libc, whose code lies between its symbols and its dynamic section.
  bool has_code_at(uintptr_t address) const {
    return address > table_address() && address < reinterpret_cast<uintptr_t>(entries_);
  }

  uintptr_t load_bias() const { return load_bias_; }
  std::span<const Segment> segments() const { return segments_; }
  uintptr_t table_address() const { return reinterpret_cast<uintptr_t>(symbols_); }

  // The loaded segment that holds the address, if this module has one.
  const Segment* segment_of(uintptr_t address) const;
  // Its first segment of that type, or nothing.
  Extent extent_of(uint32_t type) const;

  bool is_own() const;
  bool is_part_of_libc() const;

 private:
  struct GnuHashTable;

  DynamicSymbols(uintptr_t load_bias, const ElfW(Dyn) * entries, bool is_writable,
                 std::span<const Segment> segments);

  uintptr_t address_in(const ElfW(Dyn) & entry) const;
  // A part of the table that holds every version of the name, among other symbols.
  std::span<Symbol> candidates(const char* name) const;
  bool is_definition_of(const Symbol& symbol, const char* name) const;

  uintptr_t load_bias_;
  const ElfW(Dyn) * entries_;
  bool is_writable_;
  std::span<const Segment> segments_;
  Symbol* symbols_ = nullptr;
  const char* names_ = nullptr;
  const ElfW(Versym) * versions_ = nullptr;
  const GnuHashTable* gnu_hash_table_ = nullptr;
  const uint32_t* sysv_hash_table_ = nullptr;
};

// These call no function by its name either.

bool is_own_module(const link_map& map);
// Whether we share the program's libc: not in a static program, nor after dlmopen.
bool is_on_first_list();
bool is_code_of_libc(uintptr_t address);
// Zero if the program's libc has no such function.
uintptr_t find_in_libc(const char* name);

}  // namespace cling
