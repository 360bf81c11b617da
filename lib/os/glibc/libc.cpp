#include "os/libc.h"

#include <gnu/libc-version.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <cstdlib>

#include "os/processor.h"
#include "os/sealed.h"

// NOLINTBEGIN(bugprone-reserved-identifier)
#pragma GCC visibility push(default)
extern "C" {
// The loader's pointer to what the kernel put on the stack: argc, argv and the environment.
extern void* __libc_stack_end;
int __cxa_thread_atexit_impl(void (*destroy)(void*), void* object, void* address_in_module);
int __cxa_atexit(void (*function)(void*), void* argument, void* module);
}
#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier)

namespace cling::os {
namespace {

// On some processors a thread's descriptor starts at the thread pointer, with the header that the
// ABI asks for, and has the thread-local variables below it. On others they lie above it.
bool has_variables_below(uintptr_t descriptor) { return descriptor == thread_identity(); }

// Written before there is a second thread.
CLING_SEALED constinit bool has_run_constructor = false;

[[gnu::constructor(101)]] void note_constructor() { has_run_constructor = true; }

}  // namespace

// This is the flag on which glibc's own malloc skips its locks, up to 2.31.
bool detail::is_alone_by_descriptor() {
  const uintptr_t descriptor = pthread_self();
  const size_t offset = has_variables_below(descriptor) ? 3 * sizeof(uintptr_t) : 0;
  return *pointer_to<const int>(descriptor + offset) == 0;
}

std::span<const Segment> program_segments() {
  return {pointer_to<const Segment>(getauxval(AT_PHDR)), getauxval(AT_PHNUM)};
}

uintptr_t address_in_libc() { return address_of(gnu_get_libc_version()); }

bool has_libc_started() { return has_run_constructor || environ != nullptr; }

char** environment() {
  // A static program sets it before it allocates, and its pointer is to a frame.
  if (environ != nullptr || is_static_program()) return environ;
  char** entry = static_cast<char**>(__libc_stack_end) + 1;
  while (*entry != nullptr) ++entry;
  return entry + 1;
}

uintptr_t main_stack_top() { return address_of(__libc_stack_end); }

// pthread_getattr_np allocates, and makes a system call that sandboxes forbid. But glibc puts a
// thread's descriptor at the top of its stack, and keeps the stack's start and size in it, side by
// side, at an offset that differs between versions.
Extent stack_of_later_thread() {
  constexpr size_t kWordsOfDescriptor = 256;
  const uintptr_t descriptor = pthread_self();
  const size_t most_above = has_variables_below(descriptor) ? 16 * kKiB : kMiB;
  const std::span words(pointer_to<const uintptr_t>(descriptor), kWordsOfDescriptor);
  for (size_t index = 0; index + 1 < words.size(); ++index) {
    const uintptr_t begin = words[index];
    const uintptr_t above = begin + words[index + 1] - descriptor;
    const bool fits = above >= words.size_bytes() && above <= most_above;
    if (fits && begin != 0 && begin < descriptor && words[index + 1] < begin)
      return {begin, descriptor};
  }
  return {};
}

void call_before_exit_handlers(void (*function)(void*)) {
  __cxa_thread_atexit_impl(function, nullptr, reinterpret_cast<void*>(function));
}

// The destructors run in one exit handler, and glibc looks for new handlers after each.
void call_after_destructors(void (*function)(void*)) {
  if (__cxa_atexit(function, nullptr, nullptr) != 0) function(nullptr);
}

// glibc lets a handler call exit again. Unlike fflush, that waits for no thread that reads a
// stream.
void finish_exit_with(int status) { std::exit(status); }

}  // namespace cling::os
