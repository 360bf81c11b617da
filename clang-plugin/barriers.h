// The code that goes around an access.
#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "memory_accesses.h"
#include "store_groups.h"

namespace cling::plugin {

class BarrierWriter {
 public:
  explicit BarrierWriter(llvm::Module& module)
      : module_(module), builder_(module.getContext()), word_(builder_.getInt64Ty()) {}

  // Asks whether the object has been freed.
  void check(const Access& access);

  // These two open the cards that are written. The second is for a write that fits no group.
  void guard(const StoreGroup& group);
  void guard_run(const Access& write);

 private:
  llvm::Value* start_holding(llvm::Value* pointer);
  void hold_until(llvm::Instruction& write, llvm::Value* address);
  llvm::Value* empty_assembly(llvm::Type* result, llvm::StringRef constraints, llvm::Value* word);
  llvm::Value* load_limit(llvm::Value* address);
  void insert_under(llvm::Value* condition, llvm::Instruction& before, bool is_rare);
  void tell_runtime(const Access& access, llvm::StringRef name);

  llvm::Value* size_of(const Access& access);
  void for_each_piece(const Access& access,
                      llvm::function_ref<void(llvm::Value*, llvm::Value*)> use);
  void for_each_lane(llvm::ElementCount count, llvm::function_ref<void(llvm::Value*)> visit);
  llvm::CallInst* call_runtime(llvm::StringRef name, llvm::ArrayRef<llvm::Value*> arguments,
                               unsigned version = 1);

  llvm::Module& module_;
  llvm::IRBuilder<> builder_;
  llvm::Type* word_;
};

}  // namespace cling::plugin
