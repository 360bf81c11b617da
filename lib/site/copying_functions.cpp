#include <cstring>

#include "os/extent.h"
#include "site/imports.h"

// What the program's calls come to, which may not be what ours do: see api/libc_functions.cpp.
#pragma GCC visibility push(default)
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" [[gnu::weak]] void __real_memset(), __real_memcpy(), __real_memmove(), __real_strcpy(),
    __real_strncpy();
#pragma GCC visibility pop

namespace cling::site {

std::array<uintptr_t, 10> functions_returning_first_argument() {
  return {address_of(&memset),        address_of(&__real_memset), address_of(&memcpy),
          address_of(&__real_memcpy), address_of(&memmove),       address_of(&__real_memmove),
          address_of(&strcpy),        address_of(&__real_strcpy), address_of(&strncpy),
          address_of(&__real_strncpy)};
}

}  // namespace cling::site
