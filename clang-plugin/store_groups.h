// Which stores can share a barrier.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/SmallVector.h>

#include <vector>

#include "memory_accesses.h"

namespace cling::plugin {

// Stores at constant offsets from one pointer, that span at most one card's worth of bytes. Every
// path to one of them passes the first, with no call in between.
struct StoreGroup {
  llvm::Value* base;
  int64_t begin;
  int64_t end;
  llvm::Align alignment;  // Of base + begin.
  llvm::Instruction* first;
  // The last in each basic block that has any.
  llvm::SmallVector<llvm::Instruction*, 1> lasts;
};

// Whether it writes a known number of bytes, and few enough for a group.
bool fits_group(const Access& write);

// Of those among a function's `writes` that fit.
std::vector<StoreGroup> group_stores(llvm::Function& function, llvm::ArrayRef<Access> writes);

}  // namespace cling::plugin
