// Invariants, checked in debug builds. libc's assert allocates when it fails.
#pragma once

namespace cling {

#ifdef NDEBUG
inline constexpr bool kDebug = false;
#else
inline constexpr bool kDebug = true;
#endif

[[noreturn]] void fail_assertion(const char* condition, const char* file, unsigned line);

}  // namespace cling

// GCC 11 lacks it.
#ifndef __FILE_NAME__
#define __FILE_NAME__ __FILE__  // NOLINT
#endif

#define CLING_ASSERT(condition)             \
  (!::cling::kDebug || (condition) ? void() \
                                   : ::cling::fail_assertion(#condition, __FILE_NAME__, __LINE__))
