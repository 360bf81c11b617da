#include "api/fork.h"

#include "api/runtime.h"
#include "leaks/leaks.h"
#include "os/libc.h"
#include "os/thread_life.h"
#include "os/thread_records.h"
#include "scan/scanner.h"
#include "site/facts.h"

namespace cling {
namespace {

void take_locks() {
  // A lone thread needs no lock, and may be in a signal handler that interrupted it with one held.
  if (os::is_single_threaded()) return mode().prepare_fork();
  libc_fork::keep_lock_holders_out();
  leaks::prepare_fork();
  mode().prepare_fork();
  // Attaching may allocate, which may take the site lock.
  heap::threads::own_heap();
  site::site_lock.lock_for_fork();
  heap::threads::lock_all();
}

void prepare_fork() {
  take_locks();
  os::ThreadLife::pause_for_fork();
  mode().before_fork();
}

template <bool kIsChild>
void finish_fork() {
  if (kIsChild) os::keep_only_own_record();
  if (!kIsChild) os::ThreadLife::resume_after_fork();
  kIsChild ? heap::threads::unlock_all_in_child() : heap::threads::unlock_all();
  site::site_lock.unlock_after_fork();
  mode().finish_fork(kIsChild);
  if (kIsChild) report::start_in_child();
  if (kIsChild) scan::start_in_child();
  leaks::finish_fork(kIsChild);
  libc_fork::let_lock_holders_in(kIsChild);
}

}  // namespace

void register_fork_handlers() {
  libc_fork::register_handlers({prepare_fork, finish_fork<false>, finish_fork<true>});
}

}  // namespace cling
