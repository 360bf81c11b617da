// For the functions of libc that the library stands in front of, and passes on.
#pragma once

#include <dlfcn.h>

#include <atomic>

namespace cling {

// The definition that ours hides: libc's, or another interposer's.
template <class Function>
class Next {
 public:
  constexpr explicit Next(const char* name) : name_(name) {}

  Function* get() {
    if (function_ == nullptr) function_ = reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name_));
    return function_;
  }

 private:
  const char* name_;
  std::atomic<Function*> function_ = nullptr;
};

}  // namespace cling
