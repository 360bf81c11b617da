// The copy of Cling that serves the target's malloc.
#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "memory.h"
#include "modules.h"
#include "support/layout.h"

namespace cling::capture {

struct Runtime {
  // Throws a Failure that says why there is none to read.
  static Runtime find(Memory& memory, std::span<const Module> modules);
  // Throws one if the process has ended, or has run another program, since then.
  void expect_still_there(Memory& memory) const;

  // A pointer of the layout, with its type.
  template <class T>
  const T* get(const void* Layout::* member) const {
    return static_cast<const T*>(layout.*member);
  }

  const Module* module;
  Layout layout;
  std::string mode;
  std::vector<std::pair<std::string, std::string>> options;
};

}  // namespace cling::capture
