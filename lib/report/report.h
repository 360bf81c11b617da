// The common form of an error report. Reporting never allocates.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "site/site.h"
#include "support/text.h"

namespace cling::report {

// The heap object that an error is about.
struct Object {
  uintptr_t address;
  size_t size;
  Site site;
};

// The stacks that a mode has kept for an object. Either may be empty.
struct History {
  std::span<const uintptr_t> allocation;
  std::span<const uintptr_t> release;
};

// Prints as "N-byte object at 0x...".
Text& operator<<(Text& out, const Object& object);

// One "#N 0xADDRESS in function (module+0xOFFSET)" line for each frame, under a title. All are
// return addresses, except any that is the faulting `instruction`.
void print_stack(Text& out, std::string_view title, std::span<const uintptr_t> addresses,
                 uintptr_t instruction = 0);
void print_site(Text& out, Site site);
void print_history(Text& out, const History& history);

// A report being written to stderr. If several threads fail at once, only the first writes.
class Report {
 public:
  // Starts the first line: "cling: KIND: ".
  explicit Report(std::string_view kind);

  Text& out() { return out_; }

  // Adds the current stack, from `first_address` if that is given, and dies of SIGABRT.
  [[noreturn]] void finish(uintptr_t first_address = 0);
  // Dies of SIGABRT.
  [[noreturn]] void finish_without_stack();

 private:
  Text out_;
};

}  // namespace cling::report
