#include "api/dynamic_symbols.h"

namespace cling {
namespace {

uint32_t gnu_hash(std::string_view name) {
  uint32_t hash = 5381;
  for (unsigned char letter : name) hash = hash * 33 + letter;
  return hash;
}

}  // namespace

template <typename Table>
Table* DynamicSymbols::table(ElfW(Sxword) tag) const {
  for (const Segment& segment : segments_) {
    if (segment.p_type != PT_DYNAMIC) continue;
    auto* entry = reinterpret_cast<const ElfW(Dyn)*>(load_bias_ + segment.p_vaddr);
    while (entry->d_tag != DT_NULL && entry->d_tag != tag) ++entry;
    if (entry->d_tag == DT_NULL) break;
    // The loader adds the bias to these entries wherever it may write to them.
    bool is_relocated = (segment.p_flags & PF_W) != 0;
    return reinterpret_cast<Table*>(entry->d_un.d_ptr + (is_relocated ? 0 : load_bias_));
  }
  return nullptr;
}

DynamicSymbols::DynamicSymbols(const dl_phdr_info& module)
    : load_bias_(module.dlpi_addr),
      segments_(module.dlpi_phdr, module.dlpi_phnum),
      symbols_(table<Symbol>(DT_SYMTAB)),
      names_(table<const char>(DT_STRTAB)),
      gnu_hash_table_(table<const uint32_t>(DT_GNU_HASH)),
      sysv_hash_table_(table<const uint32_t>(DT_HASH)) {}

std::optional<DynamicSymbols> DynamicSymbols::of_module_at(uintptr_t address) {
  struct Search {
    uintptr_t address;
    std::optional<DynamicSymbols> found;
  } search{address, std::nullopt};
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t, void* context) -> int {
        auto& search = *static_cast<Search*>(context);
        const DynamicSymbols symbols(*module);
        if (symbols.segment_of(search.address) != nullptr) search.found = symbols;
        return search.found.has_value() ? 1 : 0;
      },
      &search);
  return search.found;
}

std::span<DynamicSymbols::Symbol> DynamicSymbols::candidates(std::string_view name) const {
  // The older kind of table is rare, and its second word is the number of symbols.
  if (gnu_hash_table_ == nullptr) return {symbols_, sysv_hash_table_ ? sysv_hash_table_[1] : 0};

  struct Header {
    uint32_t bucket_count, first_hashed_symbol, filter_words, filter_shift;
  };
  const auto* header = reinterpret_cast<const Header*>(gnu_hash_table_);
  if (header->bucket_count == 0) return {};
  const auto* filter = reinterpret_cast<const ElfW(Addr)*>(header + 1);
  const auto* buckets = reinterpret_cast<const uint32_t*>(filter + header->filter_words);
  const uint32_t* hashes = buckets + header->bucket_count;

  // A bucket's symbols are adjacent, and the last one's hash has its low bit set.
  uint32_t first = buckets[gnu_hash(name) % header->bucket_count];
  if (first == STN_UNDEF) return {};
  uint32_t last = first;
  while ((hashes[last - header->first_hashed_symbol] & 1) == 0) ++last;
  return {symbols_ + first, symbols_ + last + 1};
}

bool DynamicSymbols::is_definition_of(const Symbol& symbol, std::string_view name) const {
  return symbol.st_shndx != SHN_UNDEF && names_ + symbol.st_name == name;
}

const DynamicSymbols::Symbol* DynamicSymbols::find(std::string_view name) const {
  for (const Symbol& symbol : candidates(name)) {
    if (is_definition_of(symbol, name)) return &symbol;
  }
  return nullptr;
}

const DynamicSymbols::Segment* DynamicSymbols::segment_of(uintptr_t address) const {
  uintptr_t offset = address - load_bias_;
  for (const Segment& segment : segments_) {
    if (segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz) return &segment;
  }
  return nullptr;
}

}  // namespace cling
