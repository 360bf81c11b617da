#include "guard/faults.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <optional>
#include <utility>

#include "guard/uninitialised.h"
#include "os/extent.h"
#include "os/mangled.h"
#include "os/sealed.h"
#include "report/bad_access.h"
#include "support/assert.h"
#include "support/options.h"

namespace cling::guard {
namespace {

using Handler = void (*)(int, siginfo_t*, void*);

constexpr size_t kMostClients = 4;
constexpr size_t kStandInCount = 64;

// The part of a program's action that the kernel does not hold, in one word.
struct Original {
  uint64_t handler : 61;
  uint64_t takes_info : 1;
  uint64_t is_one_shot : 1;
  uint64_t is_set : 1;

  bool operator==(const Original&) const = default;
};

// Each element of these is set once and never changes.
CLING_SEALED constinit std::array<std::atomic<FaultClient>, kMostClients> clients{};
constinit std::array<os::Mangled<Original>, kStandInCount> originals{};

CLING_SEALED constinit std::atomic<size_t> client_count = 0;

bool is_mended_by_client(const Access& access) {
  return std::any_of(clients.rbegin(), clients.rend(),
                     [&](FaultClient client) { return client != nullptr && client(access); });
}

[[gnu::noinline]] void report_if_uninitialised(const siginfo_t& info, const void* context) {
  if (const std::optional<uintptr_t> pointer = uninitialised_pointer_of(info, context))
    report::uninitialised_pointer(*pointer, os::faulting_access(info, context).instruction);
}

// The kernel would also do this for a fault that a client mends, so the flag is kept from it.
void spend_one_shot() {
  SignalAction action = without_stand_in(os::fault_action());
  action.sa_handler = SIG_DFL;
  os::set_fault_action(with_stand_in(action));
}

// The signal arrives again when the handler returns, so a core dump shows the program's own state.
void die_by_default(const siginfo_t& info) {
  os::set_fault_action({});
  os::send_again(info);
}

// Does all but call the program's handler. Returns that handler, if it is to be called.
[[gnu::noinline]] Handler handle(Original original, const siginfo_t& info, const void* context) {
  if (os::is_page_fault(info) && is_mended_by_client(os::faulting_access(info, context)))
    return nullptr;
  if (options.mode == ModeName::kDetect) report_if_uninitialised(info, context);

  const bool was_sent = info.si_code <= 0;
  if (original.handler == address_of(SIG_IGN) && was_sent) return nullptr;
  if (original.handler == address_of(SIG_IGN) || original.handler == address_of(SIG_DFL)) {
    die_by_default(info);
    return nullptr;
  }
  if (original.is_one_shot) spend_one_shot();
  return reinterpret_cast<Handler>(uintptr_t{original.handler});
}

// A handler of one argument ignores the others, which the kernel passes to it as well.
[[gnu::noinline]] void on_signal(int signal, siginfo_t* info, void* context, size_t stand_in) {
  const int saved_errno = errno;
  const Handler handler = handle(originals[stand_in].load(), *info, context);
  errno = saved_errno;
  if (handler != nullptr) handler(signal, info, context);
}

template <size_t... kIndices>
constexpr std::array<Handler, kStandInCount> make_stand_ins(std::index_sequence<kIndices...>) {
  return {[](int signal, siginfo_t* info, void* context) {
    on_signal(signal, info, context, kIndices);
  }...};
}

constexpr auto kStandIns = make_stand_ins(std::make_index_sequence<kStandInCount>());

std::optional<size_t> index_of_stand_in(Handler handler) {
  const auto* found = std::ranges::find(kStandIns, handler);
  if (found == kStandIns.end()) return std::nullopt;
  return found - kStandIns.begin();
}

// Null once every stand-in has another handler.
Handler stand_in_for(Original wanted) {
  for (size_t index = 0; index < kStandInCount; ++index)
    if (originals[index].store_if_unset(wanted) == wanted) return kStandIns[index];
  return nullptr;
}

bool has_flag(const SignalAction& action, unsigned flag) {
  return (static_cast<unsigned>(action.sa_flags) & flag) != 0;
}

void set_flag(SignalAction& action, unsigned flag, bool is_on) {
  const unsigned others = static_cast<unsigned>(action.sa_flags) & ~flag;
  action.sa_flags = static_cast<int>(is_on ? others | flag : others);
}

}  // namespace

void watch_faults(FaultClient client) {
  const size_t index = client_count++;
  CLING_ASSERT(index < kMostClients);
  clients[index] = client;
  adopt_fault_action();
}

bool is_watching_faults() { return client_count != 0; }

SignalAction with_stand_in(SignalAction action) {
  // A library that bypasses the interposers can learn of a stand-in, and hand it back.
  if (!index_of_stand_in(action.sa_sigaction)) {
    const Handler stand_in = stand_in_for({.handler = address_of(action.sa_sigaction),
                                           .takes_info = has_flag(action, SA_SIGINFO),
                                           .is_one_shot = has_flag(action, SA_RESETHAND),
                                           .is_set = true});
    if (stand_in == nullptr) return action;
    action.sa_sigaction = stand_in;
  }
  set_flag(action, SA_SIGINFO, true);
  set_flag(action, SA_RESETHAND, false);
  return action;
}

SignalAction without_stand_in(SignalAction action) {
  if (const std::optional<size_t> index = index_of_stand_in(action.sa_sigaction)) {
    const Original original = originals[*index].load();
    action.sa_sigaction = reinterpret_cast<Handler>(uintptr_t{original.handler});
    set_flag(action, SA_SIGINFO, original.takes_info);
    set_flag(action, SA_RESETHAND, original.is_one_shot);
  }
  return action;
}

void adopt_fault_action() { os::set_fault_action(with_stand_in(os::fault_action())); }

}  // namespace cling::guard
