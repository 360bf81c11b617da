// Whether the process has any operator new or delete besides ours. Those call malloc and free, so
// an object that passes between them and ours looks mismatched in a correct program.
#pragma once

#include <cstdint>

namespace cling::checks {

enum class OtherOperators : uint8_t {
  kNone,
  // Some module keeps its own to itself.
  kPrivate,
  // The loader links them with ours, which they may call in any way.
  kLinked,
};

// It errs on the side of finding some. Unless it has found `enough` before, it reads every module,
// under the loader's lock.
OtherOperators find_other_operators(OtherOperators enough);

}  // namespace cling::checks
