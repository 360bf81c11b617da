#include "site/imports.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

#include "os/extent.h"
#include "site/loaded.h"

namespace cling::site {
namespace {

constexpr std::array<std::string_view, 10> kNames{
    "memset",       "memcpy",       "memmove",       "strcpy",       "strncpy",
    "__memset_chk", "__memcpy_chk", "__memmove_chk", "__strcpy_chk", "__strncpy_chk"};

// The symbol of a procedure linkage table slot, which lazy binding may not have filled yet.
std::string_view name_of_import(uintptr_t slot) {
  const std::optional<Loaded> object = find_loaded(slot);
  if (!object) return {};
  const link_map& module = *object->map;

  std::array<uintptr_t, DT_JMPREL + 1> values{};
  for (const ElfW(Dyn)* entry = module.l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry)
    if (entry->d_tag > 0 && entry->d_tag <= DT_JMPREL) values[entry->d_tag] = entry->d_un.d_val;
  // glibc's loader relocates these entries, unless they are read-only. It reports a program with
  // holes one segment at a time, so the bounds in `object` do not tell.
  const auto table = [&](int tag) {
    const std::optional<Loaded> owner = find_loaded(values[tag]);
    return owner && owner->map == &module ? values[tag] : values[tag] + module.l_addr;
  };

  // Slots and their relocations come in one order, after three slots of the loader's.
  const size_t index = (slot - table(DT_PLTGOT)) / sizeof slot - 3;
  if (index >= values[DT_PLTRELSZ] / sizeof(ElfW(Rela))) return {};
  const auto& relocation = pointer_to<const ElfW(Rela)>(table(DT_JMPREL))[index];
  if (relocation.r_offset + module.l_addr != slot) return {};
  const auto& symbol =
      pointer_to<const ElfW(Sym)>(table(DT_SYMTAB))[ELF64_R_SYM(relocation.r_info)];
  return pointer_to<const char>(table(DT_STRTAB) + symbol.st_name);
}

}  // namespace

bool returns_first_argument(uintptr_t function) {
  const std::array known = functions_returning_first_argument();
  return function != 0 && std::ranges::find(known, function) != known.end();
}

bool import_returns_first_argument(uintptr_t slot) {
  uintptr_t target = 0;
  std::memcpy(&target, pointer_to(slot), sizeof target);
  return returns_first_argument(target) ||
         std::ranges::find(kNames, name_of_import(slot)) != kNames.end();
}

}  // namespace cling::site
