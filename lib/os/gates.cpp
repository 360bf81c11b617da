#include "os/gates.h"

#include <array>
#include <utility>

#include "os/interrupted_wait.h"
#include "os/libc.h"
#include "os/mangled.h"
#include "os/parking.h"
#include "os/sealed.h"

namespace cling::os {
namespace {

constexpr size_t kGateCount = 64;
constexpr int kLastSignal = 64;

struct Gated {
  uint64_t handler : 63;
  uint64_t takes_info : 1;

  bool operator==(const Gated&) const = default;
};

CLING_SEALED constinit bool is_gating = false;
// Each is set once.
constinit std::array<Mangled<Gated>, kGateCount> gated{};

// A handler may send the thread elsewhere, by a jump or through its context.
[[gnu::noinline]] void run_unparked(int number, siginfo_t* info, ucontext_t* context,
                                    Handler handler, const Parked& parked, bool has_context) {
  const uintptr_t interrupted = has_context ? instruction_of(*context) : 0;
  handler(number, info, context);
  if (!has_context || instruction_of(*context) == interrupted) park(parked);
}

// It leaves no frame under the handler of a thread that was not parked.
[[gnu::noinline]] void pass(int number, siginfo_t* info, void* argument, size_t gate) {
  const Gated target = gated[gate].load();
  const auto handler = reinterpret_cast<Handler>(uintptr_t{target.handler});
  auto* context = static_cast<ucontext_t*>(argument);
  // On x86-64 the kernel gives every handler its context, which starts where this frame does.
  const bool has_context =
      target.takes_info ? context != nullptr : argument == __builtin_dwarf_cfa();
  ++handlers_run;
  if (has_context) let_handler_end_wait(number, *context);
  const Parked* parked = unpark();
  if (parked == nullptr) return handler(number, info, argument);
  run_unparked(number, info, context, handler, *parked, has_context);
}

template <size_t kIndex>
void gate(int number, siginfo_t* info, void* context) {
  pass(number, info, context, kIndex);
}

// A table would cost every mode a relocation for each gate.
template <size_t... kIndices>
Handler gate_at(size_t index, std::index_sequence<kIndices...>) {
  Handler found = nullptr;
  static_cast<void>(((index == kIndices && (found = gate<kIndices>) != nullptr) || ...));
  return found;
}

template <size_t... kIndices>
size_t index_of(Handler handler, std::index_sequence<kIndices...>) {
  size_t index = 0;
  static_cast<void>(((handler != gate<kIndices> && ++index != 0) && ...));
  return index;
}

size_t index_of(Handler handler) {
  return index_of(handler, std::make_index_sequence<kGateCount>());
}

bool needs_gate(Handler handler) {
  const uintptr_t address = address_of(handler);
  const bool is_function = address > address_of(SIG_HOLD) && address != address_of(SIG_ERR);
  return is_function && index_of(handler) == kGateCount;
}

Handler gate_for(Handler handler, uint64_t flags) {
  if (!is_gating || !needs_gate(handler)) return handler;
  const Gated wanted{address_of(handler), (flags & SA_SIGINFO) != 0};
  for (size_t index = 0; index < kGateCount; ++index)
    if (gated[index].store_if_unset(wanted) == wanted)
      return gate_at(index, std::make_index_sequence<kGateCount>());
  return handler;
}

// libc keeps the first real-time signals for itself.
bool find_ungated(int number, KernelAction& action) {
  constexpr int kFirstRealTime = 32;
  if (number >= kFirstRealTime && number < kFirstRealTime + kSignalsOfLibc) return false;
  return exchange_kernel_action(number, nullptr, &action) == 0 && needs_gate(action.handler);
}

}  // namespace

constinit thread_local uint32_t handlers_run = 0;

void start_gating_handlers() {
  is_gating = true;
  gate_all_handlers();
}

bool are_handlers_gated() { return is_gating; }

SignalAction with_gate(SignalAction action) {
  action.sa_sigaction = gate_for(action.sa_sigaction, static_cast<unsigned>(action.sa_flags));
  return action;
}

SignalAction without_gate(SignalAction action) {
  const size_t index = is_gating ? index_of(action.sa_sigaction) : kGateCount;
  if (index != kGateCount)
    action.sa_sigaction = reinterpret_cast<Handler>(uintptr_t{gated[index].load().handler});
  return action;
}

bool has_ungated_handler() {
  KernelAction action{};
  for (int number = 1; number <= kLastSignal; ++number)
    if (find_ungated(number, action)) return true;
  return false;
}

void gate_all_handlers() {
  KernelAction action{};
  for (int number = 1; number <= kLastSignal; ++number) {
    if (!find_ungated(number, action)) continue;
    action.handler = gate_for(action.handler, action.flags);
    exchange_kernel_action(number, &action, nullptr);
  }
}

}  // namespace cling::os
