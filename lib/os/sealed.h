// Variables that are read-only once start-up is over: settings, and all that leads to code.
#pragma once

#include "os/extent.h"
#include "os/lock.h"

// For a definition that is not inline, not const and not in a template:
//
//   CLING_SEALED constinit Options options;
//
// It may be written until the library's constructors have run. After that a write faults.
#define CLING_SEALED [[gnu::section("cling_sealed")]]

namespace cling::os {

// `pages` are those of the sealed variables. False if a sandbox refuses.
[[nodiscard]] bool seal(Extent pages);

// Keeps the sealed variables writable, for a rare write that may come after start-up or race with
// its end. Not for a signal handler, and not recursive.
class [[nodiscard]] Unsealed {
 public:
  Unsealed();
  ~Unsealed();
  Unsealed(const Unsealed&) = delete;
  Unsealed& operator=(const Unsealed&) = delete;

  // False if the kernel has refused, and a write would fault.
  explicit operator bool() const { return is_writable_; }

 private:
  Hold hold_;
  bool is_writable_;
};

}  // namespace cling::os
