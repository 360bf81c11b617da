#include "os/libc.h"

#include <pthread.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>

namespace cling::os {

// musl keeps its threads in a ring, and the third word of a descriptor is one of its links. A
// thread that has left the ring may have changed something first, and has then come here.
bool is_single_threaded() {
  static constinit std::atomic<bool> has_seen_another = false;
  if (has_seen_another) return false;
  const uintptr_t descriptor = reinterpret_cast<uintptr_t>(pthread_self());
  if (std::atomic_ref(pointer_to<uintptr_t>(descriptor)[2]) != descriptor) has_seen_another = true;
  return !has_seen_another;
}

// AT_PHDR is the loader's own when that is run as a command.
std::span<const Segment> program_segments() {
  std::span<const Segment> segments;
  dl_iterate_phdr(
      [](dl_phdr_info* first, size_t, void* result) {
        *static_cast<decltype(segments)*>(result) = {first->dlpi_phdr, first->dlpi_phnum};
        return 1;
      },
      &segments);
  return segments;
}

uintptr_t address_in_libc() { return loader_state()->r_brk; }

bool has_libc_started() { return true; }

char** environment() { return environ; }

// These bytes lie on the first stack, just above the arguments and the auxiliary vector.
uintptr_t main_stack_top() { return align_down(getauxval(AT_RANDOM), sizeof(uintptr_t)); }

// For any thread but the first, musl only reads the descriptor.
Extent stack_of_later_thread() {
  pthread_attr_t attributes;
  void* begin = nullptr;
  size_t size = 0;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0 ||
      pthread_attr_getstack(&attributes, &begin, &size) != 0)
    return {};
  return Extent::at(address_of(begin), size);
}

// musl has no destructors of threads that exit runs.
void call_before_exit_handlers(void (* /*function*/)(void*)) {}

void call_after_destructors(void (*function)(void*)) { function(nullptr); }

void finish_exit_with(int status) {
  std::fflush(nullptr);
  _exit(status);
}

}  // namespace cling::os
