// An emulator of system calls, such as qemu-user, runs the program within a process of its own. The
// files of /proc/thread-self then describe that process, and a scan has to translate what they say.
#pragma once

#include <cstddef>
#include <cstdint>

namespace cling::os {

// What the kernel sees. Without an emulator, that is what the program sees.
struct Host {
  bool is_emulator = false;
  // What to add to an address of the program's.
  uintptr_t offset = 0;
  size_t page_size = 0;
  // The emulator's own, which run none of the program's code. They come right after the first.
  size_t thread_count = 0;
};

// Called at start-up, on the main thread.
void look_for_emulator();

Host host();

// Whether a readable page is the program's, and not an emulator's own.
bool is_programs_page(uintptr_t address);

}  // namespace cling::os
