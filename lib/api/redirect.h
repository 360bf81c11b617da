// Has the program's calls of some of libc's functions reach ours, in the modes that ask. To export
// those names would put every mode's programs through them.
//
// Ours takes the place of libc's own definition. So a program or a library that defines the name
// keeps its own, and reaches ours if it looks the next one up from now on. libc's calls of itself,
// and addresses that an earlier constructor has copied, stay as they are.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "os/extent.h"

namespace cling {

struct Redirection {
  // `original` is CLING_SEALED. It is set before `kOurs` can be called, and stays null if libc has
  // no such function. If the name is redirected already, it gets the function that stands there.
  template <auto kOurs>
  static Redirection to(const char* name, decltype(kOurs)& original) {
    return untyped<kOurs>(name, &original);
  }
  // `original` is the address of any pointer to a function, or null.
  template <auto kOurs>
  static Redirection untyped(const char* name, void* original) {
    constexpr auto kResolver = +[] { return kOurs; };
    return {name, address_of(kOurs), address_of(kResolver), original};
  }

  const char* name;
  uintptr_t ours;
  uintptr_t resolver;
  void* original;
  // For redirect_functions(): what ours replaces in the file of libc that it is working on.
  uintptr_t replaced = 0;
};

// For a constructor of priority 102, once the runtime's own calls are bound. In a static program,
// or if a policy keeps some table read-only, it warns that `consequence` follows and returns false.
bool redirect_functions(std::span<Redirection> redirections, std::string_view consequence);

}  // namespace cling
