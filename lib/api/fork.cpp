// A fork must take the allocator's locks after all others, as it takes those of glibc's malloc. A
// thread that holds one of the others may be about to allocate.

#include "api/fork.h"

#include <sys/single_threaded.h>

#include "api/export.h"
#include "api/next_definition.h"
#include "api/runtime.h"
#include "site/facts.h"

using ForkHandler = void (*)();

extern "C" {
// glibc's recursive lock on its list of streams, which fork takes after the last handler.
CLING_EXPORT void _IO_list_lock();
CLING_EXPORT void _IO_list_unlock();
CLING_EXPORT void _IO_list_resetlock();
// The pthread_atfork in libc itself. The usual one calls our __register_atfork, and so dlsym.
CLING_EXPORT int libc_pthread_atfork(ForkHandler prepare, ForkHandler parent, ForkHandler child);
}
asm(".symver libc_pthread_atfork, pthread_atfork@GLIBC_2.2.5");

namespace cling {
namespace {

constinit Next<int(ForkHandler, ForkHandler, ForkHandler, void*)> next_register(
    "__register_atfork");
// Under the lock that it stands for.
constinit bool has_locked_streams = false;

// Later, dlsym might wait for a thread in dlopen that waits for our caller.
[[gnu::constructor]] void find_next_definition() { next_register.get(); }

void take_locks() {
  // A lone thread needs no lock, and may be in a signal handler that interrupted it with one held.
  if (__libc_single_threaded != 0) return mode().prepare_fork();
  _IO_list_lock();
  has_locked_streams = true;
  mode().prepare_fork();
  // Attaching may allocate, which may take the site lock.
  heap::threads::own_heap();
  site::site_lock.lock_for_fork();
  heap::threads::lock_all();
}

void prepare_fork() {
  take_locks();
  mode().before_fork();
}

template <bool kIsChild>
void finish_fork() {
  kIsChild ? heap::threads::unlock_all_in_child() : heap::threads::unlock_all();
  site::site_lock.unlock_after_fork();
  mode().finish_fork(kIsChild);
  if (std::exchange(has_locked_streams, false)) kIsChild ? _IO_list_resetlock() : _IO_list_unlock();
}

}  // namespace

void register_fork_handlers() {
  libc_pthread_atfork(prepare_fork, finish_fork<false>, finish_fork<true>);
}

}  // namespace cling

// Every pthread_atfork comes here. The earliest handler is the last to run before a fork and the
// first after it, so the runtime starts now if nothing has allocated yet.
CLING_INTERPOSER int __register_atfork(ForkHandler prepare, ForkHandler parent, ForkHandler child,
                                       void* module) {
  cling::mode();
  return cling::next_register.get()(prepare, parent, child, module);
}
