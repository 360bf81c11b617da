// musl has no names for the locks that it takes after the last fork handler, so a fork is patient.
// Their holders may allocate: popen and fflush(NULL) under the lock on the list of streams, the
// destructors of exit under the loader's, and in a static program the rest of libc too.

#include "api/fork.h"

#include <pthread.h>

#include "api/patient_fork.h"
#include "site/musl/loader.h"

namespace cling::libc_fork {

void register_handlers(Handlers handlers) {
  const auto [prepare, parent, child] = with_patience(handlers, [] { return true; });
  pthread_atfork(prepare, parent, child);
  // These come around the others.
  pthread_atfork(site::loader::begin_fork, site::loader::end_fork, site::loader::end_fork);
}

void keep_lock_holders_out() {}
void let_lock_holders_in(bool /*is_child*/) {}
void gate_functions(const DynamicSymbols& /*libc*/) {}

}  // namespace cling::libc_fork
