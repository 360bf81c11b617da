#include "api/deepbind.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <string_view>
#include <utility>

#include "api/fork.h"
#include "api/own_functions.h"
#include "os/libc.h"
#include "os/pages.h"
#include "os/sealed.h"
#include "site/loaded.h"
#include "support/dynamic_symbols.h"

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

// `edit_more` runs while the symbols are writable.
void redirect(const DynamicSymbols& module, const DynamicSymbols& runtime,
              Callback<void()> edit_more) {
  // A policy against writable code may refuse. Only RTLD_DEEPBIND is then affected.
  module.edit([&] {
    edit_more();
    for (const char* name : kMallocFamily)
      module.redirect(name, runtime.address_of_definition(name));
  });
}

void redirect_extensions(const DynamicSymbols& module, const DynamicSymbols& runtime) {
  for (const Symbol& symbol : module.all()) {
    const char* name = module.name_of(symbol);
    if (is_extension(name)) module.redirect(name, runtime.address_of_definition(name));
  }
}

// Written at start-up.
CLING_SEALED constinit std::optional<DynamicSymbols> own_symbols;
CLING_SEALED constinit std::optional<DynamicSymbols> waiting_libc;
// Set only while the process has one thread.
constinit bool is_libc_waiting = false;

void redirect_libc(const DynamicSymbols& libc) {
  redirect(libc, *own_symbols, [&] {
    // Nearly every page is about to be written.
    os::populate(Extent::at(libc.table_address(), libc.all().size_bytes()));
    libc_fork::gate_functions(libc);
  });
}

bool sees_loader_allocate() {
  return detail::loader_size != 0 && is_same_function(cling_own_malloc, malloc) &&
         is_same_function(cling_own_calloc, calloc);
}

// A later policy against writable code would refuse the change.
bool has_symbols_in_code(const DynamicSymbols& module) {
  const DynamicSymbols::Segment* segment = module.segment_of(module.table_address());
  return segment != nullptr && (segment->p_flags & PF_X) != 0;
}

}  // namespace

CLING_SEALED constinit uintptr_t detail::loader_start = 0;
constinit Relaxed<size_t> detail::loader_size;

void detail::on_loader_allocation() {
  loader_size = 0;
  if (std::exchange(is_libc_waiting, false) && waiting_libc) redirect_libc(*waiting_libc);
}

void watch_loader() {
  if (!os::kLoaderUsesMalloc || os::is_static_program()) return;
  const std::optional<site::Loaded> loader = site::find_loaded(os::loader_state()->r_brk);
  if (!loader) return;
  detail::loader_start = loader->addresses.begin;
  detail::loader_size = loader->addresses.size();
}

void redirect_allocator_symbols() {
  if (os::is_static_program()) return;
  const uintptr_t in_libc = os::address_in_libc();
  std::optional<DynamicSymbols> libc;
  bool can_wait = sees_loader_allocate();
  bool is_program = true;
  DynamicSymbols::for_each_module([&](const DynamicSymbols& module) {
    // With no handle, a look-up passes ours by only if it asks for a version, or for the next
    // definition from here on. A program that holds the runtime may do either.
    if (module.is_own()) {
      own_symbols = module;
      can_wait &= !is_program;
      return;
    }
    is_program = false;
    can_wait = can_wait && !module.imports("dlvsym") && !(own_symbols && module.imports("dlsym"));
    // An allocator that was loaded before us passes its calls on, and must go on seeing them.
    if (!own_symbols) return;
    if (module.segment_of(in_libc) != nullptr)
      libc = module;
    else if (is_other_allocator(module))
      redirect(module, *own_symbols, [&] { redirect_extensions(module, *own_symbols); });
  });
  if (!libc) return;
  if (!can_wait || has_symbols_in_code(*libc)) return redirect_libc(*libc);
  waiting_libc = libc;
  is_libc_waiting = true;
}

bool is_other_allocator(const DynamicSymbols& module) {
  return module.find("malloc") != nullptr && !module.is_own() &&
         (module.find("mallocx") != nullptr || module.find("tc_malloc") != nullptr);
}

bool is_other_allocator_loaded() {
  if (os::is_static_program()) return false;
  bool is_loaded = false;
  DynamicSymbols::for_each_module(
      [&is_loaded](const DynamicSymbols& module) { is_loaded |= is_other_allocator(module); });
  return is_loaded;
}

}  // namespace cling
