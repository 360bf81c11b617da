// The registers and stacks of the stopped threads.

#include <array>
#include <optional>

#include "os/context.h"
#include "os/libc.h"
#include "os/mappings.h"
#include "os/pages.h"
#include "scan/stopped.h"
#include "scan/threads.h"
#include "site/stack_bounds.h"

namespace cling::scan {
namespace {

bool is_first(uintptr_t identity) { return identity == site::first_thread_identity(); }

// Below a parked thread's wrapper, libc's frames have only copies of what it has saved.
uintptr_t lowest_in_use(const Stopped& thread) {
  return thread.parked != nullptr ? thread.parked->stack_pointer
                                  : os::stack_pointer_of(*thread.context) - os::kRedZone;
}

// glibc puts a thread's descriptor at the top of its stack. From any other stack, the way up to
// there crosses a guard page or a gap, or else covers the thread's own stack too.
bool visit_frames(uintptr_t stack_pointer, uintptr_t identity, Callback<void(Words)> visit) {
  constexpr size_t kDeepestStack = 64 * kMiB;
  const Extent frames{stack_pointer, is_first(identity) ? os::main_stack_top() : identity};
  if (frames.size() > kDeepestStack) return false;
  const Extent pages = frames.outer(os::page_size());
  for (uintptr_t page = pages.begin; page < pages.end; page += os::page_size())
    if (!os::is_readable(page)) return false;
  visit(words_of(frames));
  return true;
}

Extent first_stack() {
  std::array<char, 256> buffer;
  os::MappingList list(false, buffer);
  while (const std::optional<os::Mapping> mapping = list.next())
    if (mapping->extent.contains(os::main_stack_top())) return mapping->extent;
  return {};
}

}  // namespace

Extent stack_unless_first() {
  return is_first(os::thread_identity()) ? Extent{} : os::stack_of_later_thread();
}

size_t stopped_thread_count() {
  size_t total = 0;
  for_each_stopped_thread([&](const Stopped&) { ++total; });
  return total;
}

void for_each_register_set(Callback<void(Words)> visit) {
  for_each_stopped_thread([&](const Stopped& thread) {
    if (thread.parked != nullptr) {
      visit(thread.parked->registers);
      visit(thread.parked->arguments);
    } else {
      visit(words_of(os::general_registers_of(*thread.context)));
      visit(words_of(os::vector_registers_of(*thread.context)));
    }
  });
}

bool for_each_stack(Callback<void(Words)> visit) {
  os::PreservedRegisters registers;
  os::save_preserved_registers(registers);
  visit(registers);
  for_each_register_set(visit);
  bool complete = visit_frames(os::stack_pointer(), os::thread_identity(), visit);
  for_each_stopped_thread([&](const Stopped& thread) {
    complete = complete && visit_frames(lowest_in_use(thread), thread.identity, visit);
  });
  return complete;
}

void for_each_later_stack(Callback<void(Extent)> visit) {
  if (!is_first(os::thread_identity())) visit(os::stack_of_later_thread());
  for_each_stopped_thread([&](const Stopped& thread) {
    if (!is_first(thread.identity)) visit(thread.stack);
  });
}

void for_each_dead_stack(Callback<void(Extent)> visit) {
  for_each_stopped_thread([&](const Stopped& thread) {
    const Extent stack = is_first(thread.identity) ? first_stack() : thread.stack;
    const uintptr_t lowest = lowest_in_use(thread);
    if (!stack.contains(lowest)) return;
    visit({stack.begin, lowest});
    if (!thread.signal_stack.empty()) visit(thread.signal_stack);
  });
}

}  // namespace cling::scan
