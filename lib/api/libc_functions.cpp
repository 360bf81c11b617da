// Binds the runtime's calls to libc's own definitions. The program, or another preloaded library,
// may replace any of them with one that allocates, while we hold a lock or have half made a change.
//
// The build reads the list below and the one of the C library, and has the linker send each use of
// NAME to __wrap_NAME, which CLING_BIND_TO_LIBC defines.

#include "os/platform.h"

#include CLING_FOR_LIBC(api, libc_functions.h)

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

CLING_BIND_TO_LIBC(__errno_location);
CLING_BIND_TO_LIBC(clock_gettime);
CLING_BIND_TO_LIBC(getauxval);
CLING_BIND_TO_LIBC(getpagesize);
CLING_BIND_TO_LIBC(abort);
CLING_BIND_TO_LIBC(_exit);
CLING_BIND_TO_LIBC(dladdr);
CLING_BIND_TO_LIBC(clone);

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
