// For the functions of libc that the library stands in front of, and passes on.
#pragma once

#include <dlfcn.h>

#include <atomic>

#include "os/libc.h"

namespace cling {

// The definition that ours hides: libc's, or another interposer's.
template <class Function>
class Next {
 public:
  // `otherwise` is for a static program, where the linker has left that definition out.
  constexpr Next(const char* name, Function* otherwise) : name_(name), otherwise_(otherwise) {}

  Function* get() {
    if (function_ == nullptr) {
      void* found = os::is_static_program() ? nullptr : dlsym(RTLD_NEXT, name_);
      function_ = found != nullptr ? reinterpret_cast<Function*>(found) : otherwise_;
    }
    return function_;
  }

 private:
  const char* name_;
  Function* otherwise_;
  std::atomic<Function*> function_ = nullptr;
};

}  // namespace cling
