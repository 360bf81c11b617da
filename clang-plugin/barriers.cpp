#include "barriers.h"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "modes/refcount/barrier.h"
#include "runtime_symbols.h"

namespace cling::plugin {

void BarrierWriter::check(const Access& access) {
  builder_.SetInsertPoint(access.instruction);
  tell_runtime(access, access.writes ? "check_write" : "check_read");
}

void BarrierWriter::guard(const StoreGroup& group) {
  builder_.SetInsertPoint(group.first);
  llvm::Value* address =
      start_holding(builder_.CreatePtrAdd(group.base, builder_.getInt64(group.begin)));
  const uint64_t size = group.end - group.begin;
  llvm::Value* last = size <= group.alignment.value()
                          ? address
                          : builder_.CreateAdd(address, builder_.getInt64(size - 1));
  llvm::Value* is_closed = builder_.CreateICmpULT(builder_.CreateSub(last, load_limit(address)),
                                                  builder_.getInt64(-refcount::kBarrierReach));
  insert_under(is_closed, *group.first, /*is_rare=*/true);
  // The function then keeps its values in any register across this rare call.
  llvm::CallInst* call = call_runtime("open", {address, builder_.getInt64(size)}, 2);
  call->setCallingConv(llvm::CallingConv::PreserveMost);
  call->getCalledFunction()->setCallingConv(llvm::CallingConv::PreserveMost);
  for (llvm::Instruction* store : group.lasts) hold_until(*store, address);
}

void BarrierWriter::guard_run(const Access& write) {
  llvm::Instruction& instruction = *write.instruction;
  builder_.SetInsertPoint(&instruction);
  // Most copies are short, and need the runtime no more than a store does.
  llvm::Value* needs_runtime = nullptr;
  if (write.mask == nullptr && !llvm::isa_and_present<llvm::ConstantInt>(write.size)) {
    llvm::Value* address = start_holding(write.address);
    llvm::Value* room = builder_.CreateSub(load_limit(address), address);
    needs_runtime =
        builder_.CreateOr(builder_.CreateICmpUGT(room, builder_.getInt64(refcount::kBarrierReach)),
                          builder_.CreateICmpUGT(size_of(write), room));
    hold_until(instruction, address);
  }
  insert_under(needs_runtime, instruction, /*is_rare=*/false);
  tell_runtime(write, write.zeroes ? "will_clear" : "will_write");
  if (write.zeroes) return;
  insert_under(needs_runtime, *instruction.getNextNode(), /*is_rare=*/false);
  tell_runtime(write, "did_write");
}

// The runtime never closes a card that a register or a stack points into, nor the next one. So a
// thread that is stopped between its test and its store finds the card still open, provided that it
// holds the address all that time. The first assembly hides where the address came from, or the
// code generator could drop it and compute it again for the second.
llvm::Value* BarrierWriter::start_holding(llvm::Value* pointer) {
  return empty_assembly(word_, "=r,0", builder_.CreatePtrToInt(pointer, word_));
}

void BarrierWriter::hold_until(llvm::Instruction& write, llvm::Value* address) {
  builder_.SetInsertPoint(write.getNextNode());
  empty_assembly(builder_.getVoidTy(), "r", address);
}

llvm::Value* BarrierWriter::empty_assembly(llvm::Type* result, llvm::StringRef constraints,
                                           llvm::Value* word) {
  auto* type = llvm::FunctionType::get(result, word_, false);
  llvm::CallInst* call = builder_.CreateCall(
      llvm::InlineAsm::get(type, "", constraints, /*hasSideEffects=*/true), word);
  call->setDoesNotThrow();
  return call;
}

// It needs no acquiring load: only stores must follow it, and no processor lets a store take effect
// before the branch that leads to it is decided.
llvm::Value* BarrierWriter::load_limit(llvm::Value* address) {
  llvm::Constant* table = module_.getOrInsertGlobal(
      runtime_symbol("limits", 2), llvm::ArrayType::get(word_, refcount::kOpenCardSlots));
  llvm::Value* slot = builder_.CreateAnd(builder_.CreateLShr(address, refcount::kCardShift),
                                         refcount::kOpenCardSlots - 1);
  return builder_.CreateNeg(
      builder_.CreateLoad(word_, builder_.CreateGEP(word_, table, slot), /*isVolatile=*/true));
}

// With no condition, what follows always runs.
void BarrierWriter::insert_under(llvm::Value* condition, llvm::Instruction& before, bool is_rare) {
  builder_.SetInsertPoint(&before);
  if (condition == nullptr) return;
  llvm::MDNode* weights =
      is_rare ? llvm::MDBuilder(module_.getContext()).createUnlikelyBranchWeights() : nullptr;
  builder_.SetInsertPoint(llvm::SplitBlockAndInsertIfThen(condition, &before, false, weights));
  builder_.SetCurrentDebugLocation(before.getDebugLoc());
}

void BarrierWriter::tell_runtime(const Access& access, llvm::StringRef name) {
  for_each_piece(access, [&](llvm::Value* address, llvm::Value* size) {
    call_runtime(name, {address, size});
  });
}

// An access with no size is to a vector whose length only the processor knows, as in SVE.
llvm::Value* BarrierWriter::size_of(const Access& access) {
  if (access.size != nullptr) return builder_.CreateZExtOrTrunc(access.size, word_);
  return builder_.CreateTypeSize(word_, module_.getDataLayout().getTypeStoreSize(access.type));
}

// Calls `use` for each run of bytes. A lane that the mask leaves out has size zero.
void BarrierWriter::for_each_piece(const Access& access,
                                   llvm::function_ref<void(llvm::Value*, llvm::Value*)> use) {
  if (access.mask == nullptr) return use(access.address, size_of(access));
  const bool is_scattered = access.address->getType()->isVectorTy();
  llvm::Type* element = access.type->getScalarType();
  llvm::Value* size = builder_.getInt64(module_.getDataLayout().getTypeStoreSize(element));
  const auto* mask = llvm::cast<llvm::VectorType>(access.mask->getType());
  for_each_lane(mask->getElementCount(), [&](llvm::Value* lane) {
    llvm::Value* address = is_scattered ? builder_.CreateExtractElement(access.address, lane)
                                        : builder_.CreateGEP(element, access.address, lane);
    use(address, builder_.CreateSelect(builder_.CreateExtractElement(access.mask, lane), size,
                                       builder_.getInt64(0)));
  });
}

void BarrierWriter::for_each_lane(llvm::ElementCount count,
                                  llvm::function_ref<void(llvm::Value*)> visit) {
  if (count.isFixed()) {
    for (unsigned lane = 0; lane < count.getFixedValue(); ++lane) visit(builder_.getInt64(lane));
    return;
  }
  llvm::Value* end = builder_.CreateElementCount(word_, count);
  llvm::BasicBlock* before = builder_.GetInsertBlock();
  llvm::BasicBlock* after = before->splitBasicBlock(builder_.GetInsertPoint());
  auto* loop = llvm::BasicBlock::Create(module_.getContext(), "", before->getParent(), after);
  before->getTerminator()->setSuccessor(0, loop);
  builder_.SetInsertPoint(loop);
  llvm::PHINode* lane = builder_.CreatePHI(word_, 2);
  visit(lane);
  llvm::Value* next = builder_.CreateAdd(lane, builder_.getInt64(1));
  builder_.CreateCondBr(builder_.CreateICmpULT(next, end), loop, after);
  lane->addIncoming(builder_.getInt64(0), before);
  lane->addIncoming(next, loop);
}

llvm::CallInst* BarrierWriter::call_runtime(llvm::StringRef name,
                                            llvm::ArrayRef<llvm::Value*> arguments,
                                            unsigned version) {
  llvm::SmallVector<llvm::Type*> parameters;
  for (const llvm::Value* argument : arguments) parameters.push_back(argument->getType());
  auto* type = llvm::FunctionType::get(builder_.getVoidTy(), parameters, false);
  llvm::CallInst* call =
      builder_.CreateCall(runtime_function(module_, name, type, version), arguments);
  call->setDoesNotThrow();
  return call;
}

}  // namespace cling::plugin
