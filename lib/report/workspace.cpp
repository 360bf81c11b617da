#include "report/workspace.h"

#include <array>
#include <cerrno>

#include "os/context.h"
#include "os/pages.h"
#include "os/signals.h"
#include "os/stop_signal.h"
#include "support/dynamic_symbols.h"
#include "support/options.h"

namespace cling::report {
namespace {

// The form of glibc's `struct abort_msg_s`. It starts a mapping of `size` bytes, which glibc
// unmaps if it comes to have a message of its own.
struct AbortMessage {
  uint32_t size;
  std::array<char, 256 * kKiB - sizeof(uint32_t)> text;
};

}  // namespace
}  // namespace cling::report

extern "C" {
// For a debugger, with any C library.
[[gnu::visibility("default")]] constinit const char* cling_abort_message = nullptr;
// The archive names this __abort_msg, and a static glibc's definition then takes its place. A
// reference would make every other program need a private version of glibc's.
[[gnu::weak]] constinit void* cling_static_abort_msg = nullptr;
}

namespace cling::report {
namespace {

constexpr size_t kStackSize = 128 * kKiB;
constexpr uint64_t kRequestsToEnd = 1U << (SIGINT - 1) | 1U << (SIGTERM - 1);

void publish(AbortMessage& message) {
  message.size = sizeof message;
  cling_abort_message = message.text.data();
  cling_static_abort_msg = &message;
  if (const uintptr_t place = find_in_libc("__abort_msg")) *pointer_to<void*>(place) = &message;
}

[[gnu::noinline]] void work_in_place(Callback<void(std::span<char>)> work) {
  std::array<char, 4 * kKiB> text{};
  work(text);
}

void work_elsewhere(Extent area, bool is_last_word, Callback<void(std::span<char>)> work) {
  AbortMessage& message = *pointer_to<AbortMessage>(area.begin + kStackSize);
  os::call_on_stack(address_of(&message), [&] {
    if (is_last_word) publish(message);
    // The last byte stays a NUL.
    work(std::span(message.text).first(message.text.size() - 1));
  });
}

}  // namespace

void in_workspace(bool is_last_word, Callback<void(std::span<char>)> work) {
  const int saved_errno = errno;
  // Once we have left an alternate stack, another handler would start over its frames.
  const uint64_t mask = os::block_asynchronous_signals();
  // A write to standard error may then block, and must not make the process deaf to these.
  if (is_last_word || options.halt_on_error) os::change_mask(SIG_UNBLOCK, kRequestsToEnd & ~mask);
  const Extent area = os::reserve(kStackSize + sizeof(AbortMessage));
  const bool has_area = !area.empty() && os::open(area);
  has_area ? work_elsewhere(area, is_last_word, work) : work_in_place(work);
  if (!area.empty() && !is_last_word) os::unmap(os::with_guards(area));
  os::restore_signal_mask(mask);
  errno = saved_errno;
}

}  // namespace cling::report
