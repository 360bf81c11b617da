#include "api/runtime.h"

#include <cerrno>
#include <cstdlib>

#include "api/checks/mismatch.h"
#include "api/deepbind.h"
#include "api/ending.h"
#include "api/export.h"
#include "api/fork.h"
#include "api/marker.h"
#include "api/new.h"
#include "api/own_functions.h"
#include "api/publish.h"
#include "api/sized_release.h"
#include "api/statistics.h"
#include "api/waits.h"
#include "modes/registry.h"
#include "os/mangled.h"
#include "os/pages.h"
#include "os/process.h"
#include "os/sealed.h"
#include "scan/scanner.h"
#include "site/loaded.h"
#include "site/stack_bounds.h"
#include "support/dynamic_symbols.h"
#include "support/moved.h"
#include "support/options.h"
#include "support/random.h"

extern "C" {
CLING_EXPORT [[gnu::weak]] const char* cling_default_options();
// Defined by any code that was compiled to count references.
CLING_EXPORT [[gnu::weak]] extern const char __cling_v1_refcount_module;  // NOLINT
}

namespace cling {
namespace {

using detail::Role;

constinit os::Lock start_lock;
constinit thread_local bool is_starting = false;

void read_options() {
  const char* defaults = cling_default_options != nullptr ? cling_default_options() : nullptr;
  const auto variable = os::trusted_environment_variable("CLING_OPTIONS");
  Text out;
  if ((defaults != nullptr && !parse_options(defaults, "cling_default_options", options, out)) ||
      (variable && !parse_options(*variable, "CLING_OPTIONS", options, out))) {
    out.flush();
    os::exit(1);
  }
  if (options.help) print_option_help(out);
  if (!options.mode)
    options.mode = &__cling_v1_refcount_module != nullptr ? ModeName::kRefcount : ModeName::kPool;
}

bool watch_link_map(const void* link_map) {
  if (const auto slot = heap::find_slot(address_of(link_map))) slot->bucket->watch();
  return mode().find(address_of(link_map)).has_value();
}

// A thread that an earlier constructor has started may still be looking when start-up ends.
void set_role(Role found, bool is_wrapped = false) {
  const os::Unsealed unsealed;
  if (!unsealed || (found == Role::kProbing && detail::role != Role::kUnknown)) return;
  const bool is_not_ours = found == Role::kSecondHeap || found == Role::kUnused;
  // The loader's frees are then out of sight, and frame rules would outlive their modules.
  if (is_not_ours && options.sites == Sites::kUnwind) options.sites = Sites::kCaller;
  detail::is_wrapped = is_wrapped;
  detail::role = found;
}

[[gnu::constructor(101)]] void on_load() {
  mode();
  const bool is_ours = is_process_malloc();
  publish_layout(&__cling_v1_refcount_module != nullptr);
  if (!is_ours) return;
  redirect_allocator_symbols();
  prepare_for_stops();
  prepare_ending();
  publish_marker(name_of(*options.mode));
}

// Valgrind's tools may take over the code of our malloc, and leave its address as it is.
bool is_under_valgrind() {
  const auto preloaded = os::trusted_environment_variable("LD_PRELOAD");
  return preloaded && preloaded->find("/vgpreload_") != std::string_view::npos;
}

bool is_first_malloc_ours() {
  uintptr_t first = 0;
  DynamicSymbols::for_each_module([&](const DynamicSymbols& module) {
    if (first == 0) first = module.address_of_definition("malloc");
  });
  return first == 0 || first == address_of(cling_own_malloc);
}

[[gnu::destructor(101)]] void on_exit() {
  mode().at_exit();
  if (is_process_malloc()) write_statistics_at_exit();
  end_run();
}

}  // namespace

CLING_SEALED constinit std::atomic<Mode*> detail::started_mode = nullptr;
CLING_SEALED constinit Role detail::role = Role::kUnknown;
CLING_SEALED constinit bool detail::is_wrapped = false;
CLING_SEALED constinit bool detail::is_release_plain = false;

// On glibc there is just one thread, since starting another allocates. On musl an earlier
// constructor may have started some.
Mode& detail::start() {
  if (std::exchange(is_starting, true)) {
    Text() << "cling: cling_default_options must not allocate\n";
    os::exit(1);
  }
  const os::Hold hold(start_lock);
  if (started_mode != nullptr) return *started_mode;
  const int saved_errno = errno;
  os::settle_page_size();
  os::mangling_secret = secret_from_exec(0);
  move_variables();
  read_options();
  report::start();
  site::start_finding_modules(watch_link_map);
  watch_loader();
  site::note_first_thread();
  heap::threads::start();
  Mode& started = start_mode(*options.mode);
  if (options.leaks) scan::prepare();
  checks::checks_families = options.mode == ModeName::kDetect;
  checks_sizes = options.check_sizes && (is_hardened(*options.mode) || checks::checks_families);
  start_operators();
  is_release_plain = started.allows_fast_release();
  started_mode = &started;
  register_fork_handlers();
  errno = saved_errno;
  return started;
}

// The address of malloc proves nothing in a program that is not position-independent, where it may
// be a stub's. So ask for an object, and see whose it is.
void detail::find_role() {
  Mode& ours = mode();
  // Another library's constructor may have started threads, which would take kProbing for a no.
  const bool is_own = is_same_function(cling_own_malloc, malloc);
  if (is_own && !is_under_valgrind()) return set_role(Role::kMalloc);
  set_role(Role::kProbing);
  void* probe = std::malloc(1);
  const std::optional<report::Object> found = ours.find(address_of(probe));
  const bool is_ours = found && found->address == address_of(probe);
  std::free(probe);
  if (is_ours) return set_role(Role::kMalloc, !is_own && !is_first_malloc_ours());
  site::loader::lose_sight_of_frees();
  set_role(found || is_other_allocator_loaded() ? Role::kSecondHeap : Role::kUnused);
}

}  // namespace cling
