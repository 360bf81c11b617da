#include "os/emulator.h"

#include <sys/auxv.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>

#include "os/pages.h"
#include "os/proc_file.h"
#include "os/processor.h"
#include "os/sealed.h"
#include "os/threads.h"

namespace cling::os {
namespace {

// Written at start-up.
CLING_SEALED constinit Host found;

// The file shows the system call that reads it: its number, the descriptor, and the buffer.
uintptr_t find_offset() {
  std::array<char, 256> buffer;
  LineReader call("/proc/thread-self/syscall", buffer);
  std::string_view fields = call.next().value_or("");
  take_field(fields);
  take_field(fields);
  take_field(fields, 'x');
  const uintptr_t address = take_number(fields, 16);
  return address == 0 ? 0 : address - address_of(buffer.data());
}

// It copies the time limit, and checks that address. The wait ends at once, as the word differs.
bool is_known_to_emulator(uintptr_t address) {
  const uint32_t word = 0;
  return system_call(SYS_futex, address_of(&word), kFutexWait, 1, address) != -EFAULT;
}

}  // namespace

// An emulator makes a new auxiliary vector for the program.
void look_for_emulator() {
  struct Entry {
    uintptr_t type, value;
  };
  std::array<Entry, 64> entries{};
  ProcFile("/proc/thread-self/auxv").read(std::as_writable_bytes(std::span(entries)));
  Host host;
  for (const auto [type, value] : entries) {
    if (type == AT_RANDOM) host.is_emulator = value != getauxval(AT_RANDOM);
    if (type == AT_PAGESZ) host.page_size = value;
  }
  if (!host.is_emulator) return;
  host.offset = find_offset();
  if (is_single_threaded()) host.thread_count = thread_count().value_or(1) - 1;
  found = host;
}

Host host() { return found.is_emulator ? found : Host{.page_size = page_size()}; }

// Where the program's pages are larger than the host's, the emulator may know of only the start of
// one, although the loader uses the rest.
bool is_programs_page(uintptr_t address) {
  return !found.is_emulator || is_known_to_emulator(address) ||
         is_known_to_emulator(align_down(address, page_size()));
}

}  // namespace cling::os
