// The allocation functions that the plugin rewrites.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace cling::plugin {

// What the source calls every form of `operator new`.
inline constexpr std::string_view kOperatorNew = "new";

struct AllocationFunction {
  std::string_view symbol;
  std::string_view entry;  // The runtime's replacement, less the ABI's prefix.
  unsigned parameters;
  // The request is the product of this run of parameters.
  unsigned first_size;
  unsigned size_count;
  // For `operator new`, LLVM's name for the family, which pairs it with an `operator delete`.
  std::string_view new_family = {};

  constexpr bool is_new() const { return !new_family.empty(); }
  constexpr std::string_view source_name() const { return is_new() ? kOperatorNew : symbol; }
};

inline constexpr auto kAllocationFunctions = std::to_array<AllocationFunction>({
    {"malloc", "malloc", 1, 0, 1},
    {"calloc", "calloc", 2, 0, 2},
    {"realloc", "realloc", 2, 1, 1},
    {"reallocarray", "reallocarray", 3, 1, 2},
    {"aligned_alloc", "aligned_alloc", 2, 1, 1},
    {"memalign", "memalign", 2, 1, 1},
    {"posix_memalign", "posix_memalign", 3, 2, 1},
    {"valloc", "valloc", 1, 0, 1},
    {"_Znwm", "new", 1, 0, 1, "_Znwm"},
    {"_Znam", "new", 1, 0, 1, "_Znam"},
    {"_ZnwmRKSt9nothrow_t", "new_nothrow", 2, 0, 1, "_Znwm"},
    {"_ZnamRKSt9nothrow_t", "new_nothrow", 2, 0, 1, "_Znam"},
    {"_ZnwmSt11align_val_t", "new_aligned", 2, 0, 1, "_ZnwmSt11align_val_t"},
    {"_ZnamSt11align_val_t", "new_aligned", 2, 0, 1, "_ZnamSt11align_val_t"},
    {"_ZnwmSt11align_val_tRKSt9nothrow_t", "new_aligned_nothrow", 3, 0, 1, "_ZnwmSt11align_val_t"},
    {"_ZnamSt11align_val_tRKSt9nothrow_t", "new_aligned_nothrow", 3, 0, 1, "_ZnamSt11align_val_t"},
});

inline const AllocationFunction* find_allocation_function(std::string_view symbol) {
  const auto* found = std::ranges::find(kAllocationFunctions, symbol, &AllocationFunction::symbol);
  return found == kAllocationFunctions.end() ? nullptr : found;
}

}  // namespace cling::plugin
