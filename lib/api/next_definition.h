// For the functions of libc that the library stands in front of, and passes on.
#pragma once

#include <dlfcn.h>

#include <atomic>

#include "os/libc.h"

namespace cling {

// The definition that ours hides: libc's, or another interposer's. Each is CLING_SEALED.
template <class Function>
class Next {
 public:
  // `otherwise` is for a static program, where the linker has left that definition out.
  constexpr Next(const char* name, Function* otherwise) : name_(name), otherwise_(otherwise) {}

  Function* get() const {
    if (Function* kept = function_) return kept;
    void* found = os::is_static_program() ? nullptr : dlsym(RTLD_NEXT, name_);
    return found != nullptr ? reinterpret_cast<Function*>(found) : otherwise_;
  }

  // For a constructor. Until then, each call looks the name up.
  void keep() { function_ = get(); }

 private:
  const char* name_;
  Function* otherwise_;
  std::atomic<Function*> function_ = nullptr;
};

}  // namespace cling
