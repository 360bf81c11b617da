// Everything that the library says while a program runs. None of it allocates, takes a lock of the
// heap or changes errno, and it may be called in a signal handler or on a small stack.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "site/site.h"
#include "support/callback.h"
#include "support/text.h"

namespace cling::report {

// The heap object that an error is about.
struct Object {
  uintptr_t address;
  // What the program may use.
  size_t size;
  Site site;
  // Whether the size that was asked for is unknown, so that `size` is the slot's, less `padding`.
  bool is_slot = false;
  uint8_t padding = 0;

  size_t reported_size() const { return size + padding; }
};

// Prints as "N-byte object at 0x...", or "N-byte slot at 0x...".
Text& operator<<(Text& out, const Object& object);

// The stacks that a mode has kept for an object. Either may be empty.
struct History {
  std::span<const uintptr_t> allocation;
  std::span<const uintptr_t> release;
};

// Prints one line's worth of words, with no newline.
using Sentence = Callback<void(Text&)>;

// What a report is about. It refers to its sentence, so make it in the call that reports it.
struct Error {
  std::string_view kind;
  Sentence sentence;
  uintptr_t address = 0;
  std::optional<Object> object = {};
  History history = {};
  // The faulting instruction, at which the current stack starts.
  uintptr_t instruction = 0;
  // Prints further members of the JSON object, each after a comma.
  std::optional<Sentence> members = {};
};

// Reports, and dies of SIGABRT.
[[noreturn, gnu::cold]] void halt(const Error& error);

// For an error that the caller can go on from. Under halt_on_error=0 it returns, and reports only
// the first error of each kind for each pair of sites: the object's, and that of the faulty code.
// It also returns from one that is suppressed.
[[gnu::cold]] void halt_or_go_on(const Error& error);

// A finding about an object that is no fault of the calling thread's, and so has no current stack.
[[gnu::cold]] void list(const Error& finding);

// "cling: SENTENCE".
[[gnu::cold]] void warn(Sentence sentence);
// The same, and then it dies of SIGABRT.
[[noreturn, gnu::cold]] void fail(Sentence sentence);

// Follows the reading of the options. With the defaults it makes no system call.
void start();
void start_in_child();
// For a process that is about to lose the right to open its log, and may have closed it.
void keep_log_open();
// Keeps a normal exit from overtaking another thread's report and its abort.
void wait_for_fatal_report();

}  // namespace cling::report
