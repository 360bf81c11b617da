// A function's reads and writes, and what the compiler knows of them.
#pragma once

#include <llvm/IR/Function.h>
#include <llvm/Support/Alignment.h>

#include <vector>

namespace cling::plugin {

// One instruction's access to memory.
struct Access {
  llvm::Instruction* instruction;
  llvm::Value* address;        // A pointer, or for a gather or scatter a vector of them.
  llvm::Value* size;           // In bytes; of each element, for a vector of addresses. Null in SVE.
  llvm::Type* type = nullptr;  // Null for a run of bytes.
  llvm::Value* mask = nullptr;  // Which lanes of a vector take part.
  llvm::Align alignment = {};
  bool writes = false;
  bool zeroes = false;  // Or fills with another byte, which makes no pointer either.
};

// In the order of the function's instructions.
std::vector<Access> find_accesses(llvm::Function& function);

bool may_touch_heap(const Access& access);
// Whether it may write or overwrite a pointer, or part of one, in memory that is counted.
bool may_change_pointer(const Access& access);

}  // namespace cling::plugin
