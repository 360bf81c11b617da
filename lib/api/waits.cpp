#include "api/waits.h"

#include <pthread.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <tuple>
#include <utility>

#include "api/export.h"
#include "api/redirect.h"
#include "os/gates.h"
#include "os/interrupted_wait.h"
#include "os/libc.h"
#include "os/parking.h"
#include "os/sealed.h"
#include "os/signal_stack.h"
#include "scan/threads.h"

namespace cling {
namespace {

// Each function of the list takes at most six words, and returns at most one.
using Word = uintptr_t;
using Wait = Word(Word, Word, Word, Word, Word, Word);
using Routine = os::ThreadRecord::Routine;

// None of them allocates or calls the program.
// clang-format off
constexpr char kWaits[][24] = {
    // A signal does no harm to the first few, which park because it is cheaper.
    "pthread_cond_wait", "pthread_cond_timedwait", "pthread_cond_clockwait", "sem_wait",
    "sem_timedwait", "sem_clockwait",
    "sleep", "usleep", "nanosleep", "clock_nanosleep", "thrd_sleep",
    "poll", "__poll_chk", "ppoll", "__ppoll_chk", "select", "pselect",
    "epoll_wait", "epoll_pwait", "epoll_pwait2",
    "pause", "sigsuspend", "sigwait", "sigwaitinfo", "sigtimedwait",
    "wait", "waitpid", "wait4", "waitid", "flock",
    "msgrcv", "msgsnd", "semop", "semtimedop",
    "read", "__read_chk", "readv", "recv", "__recv_chk", "recvfrom", "__recvfrom_chk", "recvmsg",
    "recvmmsg", "accept", "accept4", "connect",
    "write", "writev", "send", "sendto", "sendmsg", "sendmmsg", "sendfile", "sendfile64", "splice",
    "getrandom", "tcdrain",
    // These take no signal until the disk has answered, and would hold up a stop.
    "fsync", "fdatasync"};
// clang-format on
constexpr size_t kWaitsThatBearSignals = 3;

struct Originals {
  std::array<Wait*, std::size(kWaits)> waits;
  long (*syscall)(long, Word, Word, Word, Word, Word, Word);
  int (*create)(void*, const void*, Routine, void*);
  int (*create_c11)(void*, Routine, void*);
  int (*cancel)(pthread_t);
  int (*set_action)(int, const SignalAction*, SignalAction*);
  std::array<sighandler_t (*)(int, sighandler_t), 6> set_handler;
};
CLING_SEALED constinit Originals libc{};

// The program's registers are in `parked` by the time of the call, or else saved in this frame.
template <class Call>
[[gnu::always_inline]] inline auto while_parked(const std::array<Word, 6>& arguments,
                                                bool bears_signals, const Call& call) {
  os::Parked parked;
  os::save_preserved_registers(parked.registers);
  parked.arguments = arguments;
  parked.stack_pointer = os::stack_pointer();
  parked.bears_signals = bears_signals;
  os::park(parked);
  const auto result = std::apply(call, parked.arguments);
  os::unpark();
  return result;
}

[[gnu::noinline]] Word wait_parked(Word a, Word b, Word c, Word d, Word e, Word f, size_t index) {
  return while_parked({a, b, c, d, e, f}, index < kWaitsThatBearSignals, libc.waits[index]);
}

template <size_t kIndex>
[[gnu::aligned(16)]] Word wait(Word a, Word b, Word c, Word d, Word e, Word f) {
  if (os::is_surely_single_threaded()) return libc.waits[kIndex](a, b, c, d, e, f);
  return wait_parked(a, b, c, d, e, f, kIndex);
}

[[gnu::noinline]] long call_parked(long number, Word a, Word b, Word c, Word d, Word e, Word f) {
  return while_parked({a, b, c, d, e, f}, false,
                      [number](auto... words) { return libc.syscall(number, words...); });
}

int exchange_signal_stack(const stack_t* wanted, stack_t* old) {
  if (wanted != nullptr && !os::is_single_threaded()) os::enrol();
  const long result = os::exchange_signal_stack(wanted, old);
  if (result == 0) return 0;
  errno = static_cast<int>(-result);
  return -1;
}

// Any other call leaves no frame of ours, which clone and vfork could not return through.
long our_syscall(long number, Word a, Word b, Word c, Word d, Word e, Word f) {
  if (number == SYS_sigaltstack)
    return exchange_signal_stack(pointer_to<stack_t>(a), pointer_to<stack_t>(b));
  const bool is_wait = !os::is_surely_single_threaded() && os::is_wait(number);
  return (is_wait ? call_parked : libc.syscall)(number, a, b, c, d, e, f);
}

// The last call leaves no frame of ours on the thread's stack.
void* start_thread(void* reserved) {
  auto& record = *static_cast<os::ThreadRecord*>(reserved);
  const Routine routine = record.routine.load();
  void* argument = std::exchange(record.argument, nullptr);
  os::enrol(record);
  return routine(argument);
}

// Both kinds of creation return zero for success.
template <class Create>
int create_with_record(Routine routine, void* argument, const Create& create) {
  os::enrol();
  os::ThreadRecord* record = os::ThreadRecord::reserve();
  if (record == nullptr) return create(routine, argument);
  record->routine.store(routine);
  record->argument = argument;
  const int result = create(start_thread, record);
  if (result != 0) record->release(record->owner());
  return result;
}

int create(void* thread, const void* attributes, Routine routine, void* argument) {
  return create_with_record(routine, argument, [&](Routine first, void* its_argument) {
    return libc.create(thread, attributes, first, its_argument);
  });
}

int create_c11(void* thread, Routine routine, void* argument) {
  return create_with_record(routine, argument, [&](Routine first, void* its_argument) {
    return libc.create_c11(thread, first, its_argument);
  });
}

int cancel(pthread_t thread) {
  os::unpark_for_good(thread);
  return libc.cancel(thread);
}

// These two are for a library that passes api/signals.cpp by, as with RTLD_DEEPBIND. Its handler
// could jump out of a wait, and be gone again before a stop looks for it.
int set_action(int number, const SignalAction* action, SignalAction* old_action) {
  const SignalAction gated = action != nullptr ? os::with_gate(*action) : SignalAction{};
  const int result = libc.set_action(number, action != nullptr ? &gated : nullptr, old_action);
  if (result == 0 && old_action != nullptr) *old_action = os::without_gate(*old_action);
  return result;
}

template <size_t kIndex>
sighandler_t set_handler(int number, sighandler_t handler) {
  SignalAction action{};
  action.sa_handler = handler;
  action.sa_handler = libc.set_handler[kIndex](number, os::with_gate(action).sa_handler);
  return os::without_gate(action).sa_handler;
}

template <size_t kIndex>
Redirection redirect_setter(const char* name) {
  return Redirection::to<set_handler<kIndex>>(name, libc.set_handler[kIndex]);
}

template <size_t... kIndices>
void redirect(std::index_sequence<kIndices...>) {
  std::array table{Redirection::to<cancel>("pthread_cancel", libc.cancel),
                   Redirection::to<create>("pthread_create", libc.create),
                   Redirection::to<create_c11>("thrd_create", libc.create_c11),
                   Redirection::to<set_action>("sigaction", libc.set_action),
                   redirect_setter<0>("signal"),
                   redirect_setter<1>("bsd_signal"),
                   redirect_setter<2>("ssignal"),
                   redirect_setter<3>("sysv_signal"),
                   redirect_setter<4>("__sysv_signal"),
                   redirect_setter<5>("sigset"),
                   Redirection::to<our_syscall>("syscall", libc.syscall),
                   Redirection::to<wait<kIndices>>(kWaits[kIndices], libc.waits[kIndices])...};
  redirect_functions(table, "a scan may disturb their waits");
}

}  // namespace

void prepare_for_stops() {
  if (!scan::expects_stops()) return;
  os::start_keeping_records();
  os::start_gating_handlers();
  // Nothing tells us when a static program starts a second thread.
  if (os::is_static_program())
    os::enrol();
  else
    redirect(std::make_index_sequence<std::size(kWaits)>());
}

}  // namespace cling

// An export, so that it serves a static program too.
CLING_INTERPOSER int sigaltstack(const stack_t* wanted, stack_t* old) {
  return cling::exchange_signal_stack(wanted, old);
}
