#include "support/dynamic_symbols.h"

#include <algorithm>
#include <atomic>

#include "os/extent.h"
#include "os/names.h"
#include "os/pages.h"

// A static program may have none.
extern "C" [[gnu::weak, gnu::visibility("hidden")]] ElfW(Dyn) cling_own_dynamic[] asm("_DYNAMIC");

namespace cling {
namespace {

using os::are_equal;

constexpr ElfW(Versym) kNotTheDefault = 0x8000;

uint32_t gnu_hash(const char* name) {
  uint32_t hash = 5381;
  for (; *name != '\0'; ++name) hash = hash * 33 + static_cast<unsigned char>(*name);
  return hash;
}

// The first module of the program's list for which this holds, or null.
template <class Predicate>
const link_map* find_module(Predicate predicate) {
  const link_map* map = os::is_static_program() ? nullptr : os::loader_state()->r_map;
  while (map != nullptr && !predicate(*map)) map = map->l_next;
  return map;
}

}  // namespace

struct DynamicSymbols::GnuHashTable {
  // Each holds the index of its first symbol, or STN_UNDEF.
  std::span<const uint32_t> buckets() const {
    const auto* filter = reinterpret_cast<const ElfW(Addr)*>(this + 1);
    return {reinterpret_cast<const uint32_t*>(filter + filter_words), bucket_count};
  }

  // A bucket's symbols are adjacent, and the last one's hash has its low bit set.
  uint32_t end_of_bucket(uint32_t first) const {
    if (first == STN_UNDEF) return first;
    const uint32_t* hashes = buckets().data() + bucket_count;
    while ((hashes[first - first_hashed_symbol] & 1) == 0) ++first;
    return first + 1;
  }

  uint32_t bucket_count, first_hashed_symbol, filter_words, filter_shift;
};

DynamicSymbols::DynamicSymbols(uintptr_t load_bias, const ElfW(Dyn) * entries, bool is_writable,
                               std::span<const Segment> segments)
    : load_bias_(load_bias), entries_(entries), is_writable_(is_writable), segments_(segments) {
  for (; entries != nullptr && entries->d_tag != DT_NULL; ++entries) {
    const uintptr_t table = address_in(*entries);
    if (entries->d_tag == DT_SYMTAB) symbols_ = pointer_to<Symbol>(table);
    if (entries->d_tag == DT_STRTAB) names_ = pointer_to<char>(table);
    if (entries->d_tag == DT_VERSYM) versions_ = pointer_to<ElfW(Versym)>(table);
    if (entries->d_tag == DT_GNU_HASH) gnu_hash_table_ = pointer_to<GnuHashTable>(table);
    if (entries->d_tag == DT_HASH) sysv_hash_table_ = pointer_to<uint32_t>(table);
  }
}

uintptr_t DynamicSymbols::address_in(const ElfW(Dyn) & entry) const {
  return entry.d_un.d_ptr + (is_writable_ && os::kLoaderAddsBias ? 0 : load_bias_);
}

DynamicSymbols DynamicSymbols::of(const link_map& map, std::span<const Segment> segments) {
  for (const Segment& segment : segments)
    if (segment.p_type == PT_DYNAMIC)
      return {map.l_addr, map.l_ld, (segment.p_flags & PF_W) != 0, segments};
  return {map.l_addr, nullptr, false, segments};
}

void DynamicSymbols::for_each_module(Callback<void(const DynamicSymbols&)> visit) {
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t, void* context) {
        const std::span segments(module->dlpi_phdr, module->dlpi_phnum);
        for (const Segment& segment : segments) {
          if (segment.p_type != PT_DYNAMIC) continue;
          const auto* entries = pointer_to<ElfW(Dyn)>(module->dlpi_addr + segment.p_vaddr);
          const bool is_writable = (segment.p_flags & PF_W) != 0;
          (*static_cast<decltype(visit)*>(context))(
              {module->dlpi_addr, entries, is_writable, segments});
        }
        return 0;
      },
      &visit);
}

std::span<DynamicSymbols::Symbol> DynamicSymbols::all() const {
  // The older kind of table is rare, and its second word is the number of symbols.
  if (gnu_hash_table_ == nullptr) return {symbols_, sysv_hash_table_ ? sysv_hash_table_[1] : 0};
  uint32_t last = STN_UNDEF;
  for (const uint32_t first : gnu_hash_table_->buckets()) last = std::max(last, first);
  return {symbols_, gnu_hash_table_->end_of_bucket(last)};
}

std::span<DynamicSymbols::Symbol> DynamicSymbols::candidates(const char* name) const {
  if (gnu_hash_table_ == nullptr || gnu_hash_table_->bucket_count == 0) return all();
  const uint32_t first = gnu_hash_table_->buckets()[gnu_hash(name) % gnu_hash_table_->bucket_count];
  return {symbols_ + first, symbols_ + gnu_hash_table_->end_of_bucket(first)};
}

bool DynamicSymbols::is_definition_of(const Symbol& symbol, const char* name) const {
  return symbol.st_shndx != SHN_UNDEF && are_equal(name_of(symbol), name);
}

const DynamicSymbols::Symbol* DynamicSymbols::find(const char* name) const {
  for (const Symbol& symbol : candidates(name)) {
    const bool is_default =
        versions_ == nullptr || (versions_[&symbol - symbols_] & kNotTheDefault) == 0;
    if (is_default && is_definition_of(symbol, name)) return &symbol;
  }
  return nullptr;
}

bool DynamicSymbols::imports(const char* name) const {
  const auto is_import = [&](const Symbol& symbol) {
    return symbol.st_shndx == SHN_UNDEF && are_equal(name_of(symbol), name);
  };
  // The table hashes only the imports whose address a program takes.
  const size_t unhashed = gnu_hash_table_ == nullptr ? 0 : gnu_hash_table_->first_hashed_symbol;
  return std::any_of(symbols_, symbols_ + unhashed, is_import) ||
         std::ranges::any_of(candidates(name), is_import);
}

uintptr_t DynamicSymbols::address_of_definition(const char* name) const {
  const Symbol* symbol = find(name);
  if (symbol == nullptr) return 0;
  const uintptr_t address = load_bias_ + symbol->st_value;
  const bool is_indirect = ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC;
  return is_indirect ? pointer_to<uintptr_t()>(address)() : address;
}

bool DynamicSymbols::edit(Callback<void()> change) const {
  // PT_GNU_PROPERTY, which older headers lack.
  constexpr uint32_t kProperties = 0x6474e553;
  // The whole segment, since a change to a part would split its mapping for good.
  const Segment* segment = segment_of(table_address());
  if (segment == nullptr) return false;
  const Extent pages =
      Extent::at(load_bias_ + segment->p_vaddr, segment->p_memsz).outer(os::page_size());
  const bool is_code = (segment->p_flags & PF_X) != 0;
  if (!os::protect(pages, {.write = true, .execute = is_code})) return false;
  change();
  os::protect(pages, {.write = (segment->p_flags & PF_W) != 0,
                      .execute = is_code,
                      .properties = extent_of(kProperties)});
  return true;
}

void DynamicSymbols::redirect(const char* name, uintptr_t function) const {
  for (Symbol& symbol : candidates(name)) {
    if (function == 0 || !is_definition_of(symbol, name)) continue;
    // The loader adds the bias back, and wraps around as this does.
    symbol.st_value = function - load_bias_;
    symbol.st_info = ELF64_ST_INFO(ELF64_ST_BIND(symbol.st_info), STT_FUNC);
  }
}

void DynamicSymbols::redirect_default(const char* name, uintptr_t function,
                                      uintptr_t resolver) const {
  const Symbol* standard = find(name);
  if (standard == nullptr) return;
  const uintptr_t value = standard->st_value;
  for (Symbol& symbol : candidates(name)) {
    if (symbol.st_value != value || !is_definition_of(symbol, name)) continue;
    const bool is_indirect = ELF64_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC;
    std::atomic_ref(symbol.st_value) = (is_indirect ? resolver : function) - load_bias_;
  }
}

void DynamicSymbols::for_each_relocation(
    Callback<void(const Relocation&, const Symbol&)> visit) const {
  const auto visit_table = [&](ElfW(Sxword) start_tag, ElfW(Sxword) size_tag) {
    const Relocation* table = nullptr;
    size_t count = 0;
    // The relative ones come first, and are most of a large library's.
    size_t relative = 0;
    for (const ElfW(Dyn)* entry = entries_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == start_tag) table = pointer_to<Relocation>(address_in(*entry));
      if (entry->d_tag == size_tag) count = entry->d_un.d_val / sizeof(Relocation);
      if (entry->d_tag == DT_RELACOUNT && start_tag == DT_RELA) relative = entry->d_un.d_val;
    }
    for (size_t index = relative; table != nullptr && index < count; ++index)
      if (const size_t symbol = ELF64_R_SYM(table[index].r_info))
        visit(table[index], symbols_[symbol]);
  };
  visit_table(DT_RELA, DT_RELASZ);
  visit_table(DT_JMPREL, DT_PLTRELSZ);
}

const DynamicSymbols::Segment* DynamicSymbols::segment_of(uintptr_t address) const {
  uintptr_t offset = address - load_bias_;
  for (const Segment& segment : segments_) {
    if (segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz) return &segment;
  }
  return nullptr;
}

Extent DynamicSymbols::extent_of(uint32_t type) const {
  for (const Segment& segment : segments_)
    if (segment.p_type == type) return Extent::at(load_bias_ + segment.p_vaddr, segment.p_memsz);
  return {};
}

bool DynamicSymbols::is_own() const { return entries_ == cling_own_dynamic; }

bool DynamicSymbols::is_part_of_libc() const {
  return nullptr != find_module([this](const link_map& map) {
           return map.l_ld == entries_ && os::is_part_of_libc(map);
         });
}

bool is_own_module(const link_map& map) { return map.l_ld == cling_own_dynamic; }

bool is_on_first_list() { return find_module(is_own_module) != nullptr; }

bool is_code_of_libc(uintptr_t address) {
  return nullptr != find_module([address](const link_map& map) {
           return os::is_part_of_libc(map) && DynamicSymbols::of_writable(map).has_code_at(address);
         });
}

uintptr_t find_in_libc(const char* name) {
  uintptr_t address = 0;
  find_module([&](const link_map& map) {
    if (os::is_part_of_libc(map))
      address = DynamicSymbols::of_writable(map).address_of_definition(name);
    return address != 0;
  });
  return address;
}

}  // namespace cling
