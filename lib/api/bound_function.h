// For api/libc_functions.cpp.
#pragma once

#include <cstdint>

#include "support/dynamic_symbols.h"

namespace cling {

// Each function of the list takes at most four words, and returns at most one.
using Word = uintptr_t;
using BoundFunction = Word(Word, Word, Word, Word);

// `linked` is what the loader bound the name to. This calls no function of the list.
inline BoundFunction* own_definition_of_libc(const char* name, BoundFunction* linked) {
  if (!is_on_first_list() || is_code_of_libc(address_of(linked))) return linked;
  const uintptr_t address = find_in_libc(name);
  return address != 0 ? pointer_to<BoundFunction>(address) : linked;
}

}  // namespace cling
