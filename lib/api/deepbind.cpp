#include "api/deepbind.h"

#include <gnu/libc-version.h>

#include "api/dynamic_symbols.h"
#include "os/pages.h"

namespace cling {
namespace {

constexpr std::string_view kMallocFamily[] = {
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

void redirect(const DynamicSymbols& libc, const DynamicSymbols& runtime, std::string_view name) {
  const DynamicSymbols::Symbol* ours = runtime.find(name);
  if (ours == nullptr) return;
  for (DynamicSymbols::Symbol& symbol : libc.candidates(name)) {
    if (!libc.is_definition_of(symbol, name)) continue;
    // The loader adds libc's bias back, and wraps around as this does.
    symbol.st_value = runtime.load_bias() + ours->st_value - libc.load_bias();
    symbol.st_info = ELF64_ST_INFO(ELF64_ST_BIND(symbol.st_info), STT_FUNC);
  }
}

}  // namespace

void redirect_libc_symbols() {
  const auto runtime = DynamicSymbols::of_module_at(address_of(kMallocFamily));
  const auto libc = DynamicSymbols::of_module_at(address_of(gnu_get_libc_version()));
  if (!runtime || !libc) return;
  // The whole segment, since a change to a part would split its mapping for good.
  const DynamicSymbols::Segment* segment = libc->segment_of(libc->table_address());
  if (segment == nullptr) return;
  const Extent pages =
      Extent::at(libc->load_bias() + segment->p_vaddr, segment->p_memsz).outer(os::page_size());
  const bool is_code = (segment->p_flags & PF_X) != 0;
  // A policy against writable code may refuse. Only RTLD_DEEPBIND is then affected.
  if (!os::protect(pages, {.write = true, .execute = is_code})) return;
  for (const std::string_view name : kMallocFamily) redirect(*libc, *runtime, name);
  os::protect(pages, {.write = (segment->p_flags & PF_W) != 0, .execute = is_code});
}

}  // namespace cling
