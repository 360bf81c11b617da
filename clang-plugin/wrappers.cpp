#include "wrappers.h"

#include <llvm/ADT/SCCIterator.h>
#include <llvm/Analysis/CallGraph.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/xxhash.h>

#include "runtime_symbols.h"

namespace cling::plugin {
namespace {

constexpr llvm::StringLiteral kDistinct = "cling-distinct";
constexpr llvm::StringLiteral kHome = "cling-written-in";

// Wrappers in the C library, which its headers do not declare `alloc_size`.
constexpr std::array kLibraryWrappers{"strdup", "strndup", "wcsdup", "pvalloc"};

// Follows a pointer through unoptimised IR, where every variable is a stack slot.
class Flow {
 public:
  void hold(const llvm::Value* value) {
    if (seen_.insert(value).second) work_.push_back(value);
  }

  // A local variable that holds the pointer is followed like the pointer itself.
  void store_at(const llvm::Value* address) {
    const llvm::Value* object = llvm::getUnderlyingObject(address);
    if (llvm::isa<llvm::AllocaInst>(object)) {
      variables_.insert(object);
      hold(object);
    } else if (!llvm::isa<llvm::GlobalValue>(object)) {
      is_stored_outside_ = true;
    }
  }

  bool reaches_caller() { return reaches_return() || is_stored_outside_; }

  bool reaches_return() {
    while (!work_.empty() && !is_returned_) {
      const llvm::Value* value = work_.pop_back_val();
      for (const llvm::User* user : value->users()) follow(value, user);
    }
    return is_returned_;
  }

 private:
  void follow(const llvm::Value* value, const llvm::User* user) {
    if (llvm::isa<llvm::ReturnInst>(user)) {
      is_returned_ = true;
    } else if (const auto* store = llvm::dyn_cast<llvm::StoreInst>(user)) {
      if (store->getValueOperand() == value) store_at(store->getPointerOperand());
    } else if (llvm::isa<llvm::LoadInst>(user)) {
      if (variables_.contains(llvm::getUnderlyingObject(value))) hold(user);
    } else if (llvm::isa<llvm::CallBase>(user)) {
      // A function such as `memset` or `check_not_null` may return its argument.
      if (user->getType()->isPointerTy()) hold(user);
    } else if (!llvm::isa<llvm::CmpInst>(user)) {
      hold(user);
    }
  }

  llvm::SmallVector<const llvm::Value*> work_;
  llvm::SmallPtrSet<const llvm::Value*, 16> seen_;
  llvm::SmallPtrSet<const llvm::Value*, 4> variables_;
  bool is_returned_ = false;
  bool is_stored_outside_ = false;
};

// The runtime stops unwinding at a constant size, so the callers of that frame do not matter.
bool has_constant_size(const llvm::CallBase& call) {
  const auto is_size = [](const llvm::Use& argument) {
    return argument->getType()->isIntegerTy(64);
  };
  return llvm::any_of(call.args(), is_size) && llvm::all_of(call.args(), [&](const auto& argument) {
           return !is_size(argument) || llvm::isa<llvm::Constant>(argument);
         });
}

// A wrapper gives its object back as its result, or in a pointer variable whose address it gets.
Flow flow_from_wrapper(const llvm::CallBase& call) {
  Flow flow;
  if (call.getType()->isPointerTy()) flow.hold(&call);
  for (const llvm::Value* argument : call.args()) {
    const auto* variable = llvm::dyn_cast<llvm::AllocaInst>(argument);
    if (variable != nullptr && variable->getAllocatedType()->isPointerTy()) flow.store_at(variable);
  }
  return flow;
}

void forbid_merging(llvm::CallBase& call) {
  call.addFnAttr(llvm::Attribute::NoMerge);
  call.addFnAttr(llvm::Attribute::get(call.getContext(), kDistinct));
}

void keep_distinct(llvm::CallBase& call) {
  forbid_merging(call);
  auto* plain = llvm::dyn_cast<llvm::CallInst>(&call);
  if (plain != nullptr && !plain->isMustTailCall()) {
    plain->setTailCallKind(llvm::CallInst::TCK_NoTail);
  }
}

}  // namespace

bool is_distinct(const llvm::Instruction& instruction) {
  const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
  return call != nullptr && call->hasFnAttr(kDistinct);
}

bool goes_back_to_caller(const llvm::CallBase& call) {
  Flow flow;
  if (call.getType()->isPointerTy()) {
    flow.hold(&call);
  } else {
    for (const llvm::Value* argument : call.args()) {
      if (argument->getType()->isPointerTy()) flow.store_at(argument);
    }
  }
  return flow.reaches_caller();
}

bool is_result(const llvm::CallBase& call) {
  return call.getFunction()->getReturnType()->isPointerTy()
             ? flow_from_wrapper(call).reaches_return()
             : goes_back_to_caller(call);
}

void keep_copies_distinct(llvm::CallBase& call) {
  keep_distinct(call);
  call.addFnAttr(llvm::Attribute::get(call.getContext(), kHome, call.getFunction()->getName()));
}

void restore_tail_calls(llvm::Module& module) {
  for (llvm::Function& function : module) {
    llvm::SmallVector<llvm::CallInst*> calls;
    bool has_locals = llvm::any_of(function.args(), std::mem_fn(&llvm::Argument::hasByValAttr));
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      has_locals |= llvm::isa<llvm::AllocaInst>(instruction);
      auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
      if (call != nullptr && call->hasFnAttr(kHome) &&
          call->getFnAttr(kHome).getValueAsString() == function.getName()) {
        calls.push_back(call);
      }
    }
    if (calls.empty() || has_locals || function.callsFunctionThatReturnsTwice()) continue;
    for (llvm::CallInst* call : calls) call->setTailCall();
  }
}

std::vector<llvm::CallBase*> keep_wrapper_calls_distinct(
    llvm::Module& module, const std::vector<const llvm::Function*>& wrappers,
    const llvm::SmallPtrSetImpl<const llvm::CallBase*>& typed) {
  llvm::SmallPtrSet<const llvm::Function*, 16> known(wrappers.begin(), wrappers.end());
  for (const char* name : kLibraryWrappers) {
    if (const llvm::Function* function = module.getFunction(name)) known.insert(function);
  }

  std::vector<llvm::CallBase*> calls;
  const auto visit = [&](llvm::CallBase& call, bool is_recursive) {
    // The runtime's entry points have `alloc_size` too, and have had their treatment.
    if (calls_runtime(call)) return;
    const llvm::Function* callee = call.getCalledFunction();
    if (!known.contains(callee) && !typed.contains(&call) &&
        !call.hasFnAttr(llvm::Attribute::AllocSize))
      return;
    // A program may count on recursion becoming a loop.
    is_recursive ? forbid_merging(call) : keep_distinct(call);
    calls.push_back(&call);
    if (!has_constant_size(call) && flow_from_wrapper(call).reaches_caller())
      known.insert(call.getFunction());
  };

  // Callees come before their callers, so one pass finds wrappers of wrappers.
  const llvm::CallGraph graph(module);
  for (auto cycle = llvm::scc_begin(&graph); !cycle.isAtEnd(); ++cycle) {
    for (const llvm::CallGraphNode* caller : *cycle) {
      for (const auto& [call, callee] : *caller) {
        if (call) visit(llvm::cast<llvm::CallBase>(**call), llvm::is_contained(*cycle, callee));
      }
    }
  }
  return calls;
}

void prevent_folding(llvm::Module& module, uint64_t file_salt) {
  auto* type = llvm::FunctionType::get(llvm::Type::getVoidTy(module.getContext()), false);
  for (llvm::Function& function : module) {
    auto instructions = llvm::instructions(function);
    const auto call = llvm::find_if(instructions, is_distinct);
    if (call == instructions.end()) continue;
    // A relocation that does nothing adds no byte of code, but linkers compare it.
    const uint64_t salt = function.hasLocalLinkage() ? file_salt : 0;
    const uint64_t mark = (llvm::xxh3_64bits(function.getName()) ^ salt) >> 1;
    auto* relocation = llvm::InlineAsm::get(
        type, ".reloc ., BFD_RELOC_NONE, " + std::to_string(mark), "", /*hasSideEffects=*/true);
    llvm::CallInst* marker = llvm::CallInst::Create(relocation, "", call->getIterator());
    marker->setDoesNotThrow();
    marker->setOnlyAccessesInaccessibleMemory();
  }
}

}  // namespace cling::plugin
