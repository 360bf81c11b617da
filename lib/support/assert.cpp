#include "support/assert.h"

#include "support/text.h"

namespace cling {

void fail_assertion(const char* condition, const char* file, unsigned line) {
  Text() << "cling: internal error: " << file << ':' << line << ": " << condition << '\n';
  os::abort();
}

}  // namespace cling

// The compiler names this in the tables of abstract classes, and there is no C++ runtime to supply
// it.
extern "C" [[gnu::weak, gnu::visibility("hidden")]] void __cxa_pure_virtual() {  // NOLINT
  cling::fail_assertion("call of a pure virtual function", __FILE_NAME__, __LINE__);
}
