#include "api/deepbind.h"

#include <gnu/libc-version.h>

#include <algorithm>
#include <string_view>

#include "api/dynamic_symbols.h"
#include "api/fork.h"
#include "os/pages.h"

namespace cling {
namespace {

using Symbol = DynamicSymbols::Symbol;

constexpr const char* kMallocFamily[] = {
    "malloc",
    "calloc",
    "realloc",
    "reallocarray",
    "free",
    "cfree",
    "free_sized",
    "free_aligned_sized",
    "memalign",
    "posix_memalign",
    "aligned_alloc",
    "valloc",
    "pvalloc",
    "malloc_usable_size",
    "malloc_trim",
    "mallopt",
    "mallinfo",
    "mallinfo2",
    "malloc_stats",
    "malloc_info",
    "__libc_malloc",
    "__libc_calloc",
    "__libc_realloc",
    "__libc_free",
    "__libc_memalign",
    "__libc_valloc",
    "__libc_pvalloc",
    "__libc_reallocarray",
    "__libc_mallinfo",
    "__libc_mallopt",
};

// What jemalloc and tcmalloc define besides. The last two are operator new and delete.
bool is_extension(std::string_view name) {
  constexpr std::string_view kPrefixes[] = {"malloc_",          "mallctl", "tc_",
                                            "MallocExtension_", "_Zn",     "_Zd"};
  return name.ends_with("allocx") ||
         std::ranges::any_of(kPrefixes, [name](auto prefix) { return name.starts_with(prefix); });
}

bool is_ours(const DynamicSymbols& module) {
  return module.segment_of(address_of(kMallocFamily)) != nullptr;
}

bool is_other_allocator(const DynamicSymbols& module) {
  return module.find("malloc") != nullptr && !is_ours(module) &&
         (module.find("mallocx") != nullptr || module.find("tc_malloc") != nullptr);
}

// `edit_more` runs while the symbols are writable.
void redirect(const DynamicSymbols& module, const DynamicSymbols& runtime,
              Callback<void()> edit_more) {
  // The whole segment, since a change to a part would split its mapping for good.
  const DynamicSymbols::Segment* segment = module.segment_of(module.table_address());
  if (segment == nullptr) return;
  const Extent pages =
      Extent::at(module.load_bias() + segment->p_vaddr, segment->p_memsz).outer(os::page_size());
  const bool is_code = (segment->p_flags & PF_X) != 0;
  // A policy against writable code may refuse. Only RTLD_DEEPBIND is then affected.
  if (!os::protect(pages, {.write = true, .execute = is_code})) return;
  for (const char* name : kMallocFamily) module.redirect(name, runtime.address_of_definition(name));
  edit_more();
  os::protect(pages, {.write = (segment->p_flags & PF_W) != 0, .execute = is_code});
}

void redirect_extensions(const DynamicSymbols& module, const DynamicSymbols& runtime) {
  for (const Symbol& symbol : module.all()) {
    const char* name = module.name_of(symbol);
    if (is_extension(name)) module.redirect(name, runtime.address_of_definition(name));
  }
}

}  // namespace

void redirect_allocator_symbols() {
  const uintptr_t in_libc = address_of(gnu_get_libc_version());
  std::optional<DynamicSymbols> runtime;
  // An allocator that was loaded before us passes its calls on, and must go on seeing them.
  DynamicSymbols::for_each_module([&](const DynamicSymbols& module) {
    if (is_ours(module)) runtime = module;
    if (!runtime) return;
    if (module.segment_of(in_libc) != nullptr)
      redirect(module, *runtime, [&] { gate_libc_functions(module); });
    else if (is_other_allocator(module))
      redirect(module, *runtime, [&] { redirect_extensions(module, *runtime); });
  });
}

bool is_other_allocator_loaded() {
  bool is_loaded = false;
  DynamicSymbols::for_each_module(
      [&is_loaded](const DynamicSymbols& module) { is_loaded |= is_other_allocator(module); });
  return is_loaded;
}

}  // namespace cling
