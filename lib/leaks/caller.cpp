#include "leaks/caller.h"

#include <cstdlib>

#include "os/context.h"
#include "os/libc.h"
#include "os/mappings.h"
#include "os/processor.h"
#include "os/thread_records.h"
#include "site/frame_rule.h"
#include "site/libunwind.h"
#include "site/stack.h"
#include "site/unwind_entry.h"
#include "support/dynamic_symbols.h"

namespace cling::leaks {
namespace {

// glibc has exit and one more above a handler. The rest is for other builds of it.
constexpr int kMostFramesOfExit = 6;
// On the one processor whose calls preserve any.
constexpr int kDwarfFirstVector = 64;

uintptr_t read(unw_cursor_t& cursor, int name) {
  unw_word_t value = 0;
  unw_get_reg(&cursor, name, &value);
  return value;
}

uintptr_t read_preserved(unw_cursor_t& cursor, int number) {
  if (site::RegisterSet{1} << number == site::kFramePointers[0])
    return read(cursor, site::kDwarfFramePointer);
  const int vector = number - static_cast<int>(site::kFirstVector);
  if (vector < 0) return read(cursor, number);
  unw_fpreg_t value = 0;
  unw_get_fpreg(&cursor, kDwarfFirstVector + vector, &value);
  return std::bit_cast<uintptr_t>(value);
}

uintptr_t inside_call(unw_cursor_t& cursor) { return os::address_in(read(cursor, UNW_REG_IP)) - 1; }

// False if libc has no unwind tables, or if exit is not what runs the destructors.
bool step_out_of_exit(unw_cursor_t& cursor) {
  // A program that is not position-independent may have a stub stand for the function.
  const uintptr_t in_libc = find_in_libc("exit");
  const uintptr_t exit = in_libc != 0 ? in_libc : address_of(&std::exit);
  for (int frame = 0; frame < kMostFramesOfExit; ++frame) {
    const bool is_exit = site::find_unwind_entry(inside_call(cursor)).function.begin == exit;
    if (unw_step(&cursor) <= 0) return false;
    if (is_exit) return true;
  }
  return false;
}

Caller caller_at(unw_cursor_t& cursor) {
  Caller caller;
  size_t count = 0;
  for (site::RegisterSet rest = site::kCalleeSaved; rest != 0; rest &= rest - 1)
    caller.roots[count++] = read_preserved(cursor, std::countr_zero(rest));
  caller.roots[count] = caller.dead_stack.end = read(cursor, UNW_REG_SP);
  return caller;
}

// On a coroutine's stack, nothing is known of what lies below the frames in use.
uintptr_t bottom_of_stack(uintptr_t in_use) {
  std::array<char, 256> buffer;
  os::MappingList list(false, buffer);
  while (const std::optional<os::Mapping> mapping = list.next())
    if (mapping->extent.contains(in_use) && mapping->extent.contains(os::main_stack_top()))
      return mapping->extent.begin;
  const Extent stack = os::stack_of_later_thread();
  return stack.contains(in_use) ? stack.begin : in_use;
}

}  // namespace

[[gnu::noinline]] Caller find_caller(bool is_exiting) {
  unw_context_t context;
  unw_getcontext(&context);
  unw_cursor_t cursor;
  unw_init_local(&cursor, &context);
  const Extent library = site::own_library();
  while (library.contains(inside_call(cursor)) && unw_step(&cursor) > 0) {
  }
  Caller caller = caller_at(cursor);
  if (is_exiting && step_out_of_exit(cursor)) caller = caller_at(cursor);
  const uintptr_t in_use = os::stack_pointer();
  caller.dead_stack.begin = bottom_of_stack(in_use);
  if (caller.dead_stack.begin != in_use && os::own_record != nullptr)
    caller.dead_signal_stack = os::own_record->signal_stack();
  return caller;
}

}  // namespace cling::leaks
