// Binds the runtime's calls to libc's own definitions. The program, or another preloaded library,
// may replace any of them with one that allocates, while we hold a lock or have half made a change.
//
// The build reads the list below, and has the linker send each use of NAME to __wrap_NAME. That is
// an indirect function, so the loader asks for its address once, and a call costs what it did.

#include "api/dynamic_symbols.h"
#include "api/export.h"
#include "os/extent.h"

namespace cling {
namespace {

using Function = void();

constinit std::optional<DynamicSymbols> libc;

// It runs while the loader relocates us, and so cannot call any function of the list.
Function* find_in_libc(const char* name, Function* otherwise) {
  if (!libc) libc = DynamicSymbols::of_libc();
  if (!libc || libc->has_code_at(address_of(otherwise))) return otherwise;
  const uintptr_t address = libc->address_of_definition(name);
  return address != 0 ? pointer_to<Function>(address) : otherwise;
}

}  // namespace
}  // namespace cling

#define CLING_BIND_TO_LIBC(name)                      \
  extern "C" CLING_EXPORT void __real_##name();       \
  extern "C" cling::Function* cling_bind_##name() {   \
    return cling::find_in_libc(#name, __real_##name); \
  }                                                   \
  extern "C" [[gnu::ifunc("cling_bind_" #name), gnu::visibility("hidden")]] void __wrap_##name()

// NOLINTBEGIN(bugprone-reserved-identifier)
CLING_BIND_TO_LIBC(bcmp);
CLING_BIND_TO_LIBC(explicit_bzero);
CLING_BIND_TO_LIBC(memchr);
CLING_BIND_TO_LIBC(memcmp);
CLING_BIND_TO_LIBC(memcpy);
CLING_BIND_TO_LIBC(memmove);
CLING_BIND_TO_LIBC(memset);
CLING_BIND_TO_LIBC(strcmp);
CLING_BIND_TO_LIBC(strcpy);
CLING_BIND_TO_LIBC(strlen);
CLING_BIND_TO_LIBC(strncpy);

// With _FORTIFY_SOURCE.
CLING_BIND_TO_LIBC(__explicit_bzero_chk);
CLING_BIND_TO_LIBC(__memcpy_chk);
CLING_BIND_TO_LIBC(__memmove_chk);
CLING_BIND_TO_LIBC(__memset_chk);

CLING_BIND_TO_LIBC(__errno_location);
CLING_BIND_TO_LIBC(clock_gettime);
CLING_BIND_TO_LIBC(getauxval);
CLING_BIND_TO_LIBC(getpagesize);
CLING_BIND_TO_LIBC(__sigaction);
CLING_BIND_TO_LIBC(abort);
CLING_BIND_TO_LIBC(_exit);

CLING_BIND_TO_LIBC(_dl_find_object);
CLING_BIND_TO_LIBC(dladdr);

CLING_BIND_TO_LIBC(_IO_list_lock);
CLING_BIND_TO_LIBC(_IO_list_resetlock);
CLING_BIND_TO_LIBC(_IO_list_unlock);

CLING_BIND_TO_LIBC(pthread_getcpuclockid);
CLING_BIND_TO_LIBC(pthread_key_create);
CLING_BIND_TO_LIBC(pthread_mutex_consistent);
CLING_BIND_TO_LIBC(pthread_mutex_init);
CLING_BIND_TO_LIBC(pthread_mutex_trylock);
CLING_BIND_TO_LIBC(pthread_mutex_unlock);
CLING_BIND_TO_LIBC(pthread_mutexattr_destroy);
CLING_BIND_TO_LIBC(pthread_mutexattr_init);
CLING_BIND_TO_LIBC(pthread_mutexattr_setrobust);
CLING_BIND_TO_LIBC(pthread_self);
CLING_BIND_TO_LIBC(pthread_setspecific);
// NOLINTEND(bugprone-reserved-identifier)
