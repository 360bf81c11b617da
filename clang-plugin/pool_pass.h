// Gives each allocation call a pool ID, and each call to a wrapper the name of its type.
#pragma once

#include <llvm/IR/PassManager.h>

#include <cstdint>
#include <string>
#include <vector>

#include "call_marks.h"
#include "source.h"

namespace cling::plugin {

struct PoolOptions {
  std::vector<std::string> wrappers;
  uint64_t file_salt = 0;  // Tells this translation unit from every other.
};

// Runs before any optimisation, while each call in the IR is still one call in the source.
void assign_pools(llvm::Module& module, llvm::FunctionAnalysisManager& analyses, Source& source,
                  const PoolOptions& options, CallNames& names);

}  // namespace cling::plugin
