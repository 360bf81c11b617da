#include "refcount_pass.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "modes/refcount/barrier.h"
#include "runtime_symbols.h"

namespace cling::plugin {
namespace {

using llvm::dyn_cast;
using llvm::isa;

// One instruction's access to memory.
struct Access {
  llvm::Instruction* instruction;
  llvm::Value* address;  // A pointer, or for a gather or scatter a vector of them.
  llvm::Value* size;     // In bytes; of each element, for a vector of addresses. See size_of().
  llvm::Type* type = nullptr;   // Null for a run of bytes.
  llvm::Value* mask = nullptr;  // Which lanes of a vector take part.
  llvm::Align alignment = {};
  bool writes = false;
  bool zeroes = false;  // Or fills with another byte, which makes no pointer either.
};

// Library functions that write memory which may hold pointers, when they stay calls: under
// -fno-builtin or _FORTIFY_SOURCE, or for an atomic too wide for an instruction.
struct MemoryFunction {
  llvm::StringLiteral name;
  unsigned destination;
  unsigned size;
  int source = -1;
};
constexpr auto kMemoryFunctions = std::to_array<MemoryFunction>({
    {"memcpy", 0, 2, 1},
    {"memmove", 0, 2, 1},
    {"mempcpy", 0, 2, 1},
    {"bcopy", 1, 2, 0},
    {"__memcpy_chk", 0, 2, 1},
    {"__memmove_chk", 0, 2, 1},
    {"__mempcpy_chk", 0, 2, 1},
    {"memset", 0, 2},
    {"__memset_chk", 0, 2},
    {"bzero", 0, 1},
    {"explicit_bzero", 0, 1},
    {"__explicit_bzero_chk", 0, 1},
    {"__atomic_store", 1, 0, 2},
    {"__atomic_exchange", 1, 0, 2},
    {"__atomic_compare_exchange", 1, 0, 3},
});

// Stacks are searched before each release, so nothing on them is counted.
bool is_on_stack(const llvm::Value* object) {
  const auto* argument = dyn_cast<llvm::Argument>(object);
  return isa<llvm::AllocaInst>(object) || (argument != nullptr && argument->hasByValAttr());
}

bool always_points_to(const llvm::Value* address, bool (*is_place)(const llvm::Value*)) {
  if (!address->getType()->isPointerTy()) return false;
  llvm::SmallVector<const llvm::Value*> objects;
  llvm::getUnderlyingObjects(address, objects);
  return llvm::all_of(objects, is_place);
}

// By the language's aliasing rules, such a store is to a number that is no part of a pointer.
// `char` and union members may alias anything, and `long` may be a `uintptr_t`.
bool stores_plain_number(const llvm::Instruction& store) {
  const llvm::MDNode* tag = store.getMetadata(llvm::LLVMContext::MD_tbaa);
  const auto* type = tag != nullptr ? dyn_cast<llvm::MDNode>(tag->getOperand(1)) : nullptr;
  const auto* name = type != nullptr ? dyn_cast<llvm::MDString>(type->getOperand(0)) : nullptr;
  if (name == nullptr) return false;
  // A field of a struct that is declared `char` is just that.
  if (name->getString() == "omnipotent char") return tag->getOperand(0) != tag->getOperand(1);
  return llvm::is_contained({"bool", "_Bool", "short", "int", "float", "double", "long double"},
                            name->getString());
}

bool may_change_pointer(const Access& access) {
  return access.writes && !always_points_to(access.address, is_on_stack) &&
         (access.type == nullptr || !stores_plain_number(*access.instruction));
}

class AccessFinder {
 public:
  explicit AccessFinder(llvm::Function& function) : layout_(function.getDataLayout()) {
    for (llvm::BasicBlock& block : function) {
      for (llvm::Instruction& instruction : block) visit(instruction);
    }
  }

  std::vector<Access> take() { return std::move(accesses_); }

 private:
  void visit(llvm::Instruction& instruction) {
    if (instruction.hasMetadata(llvm::LLVMContext::MD_nosanitize)) return;
    if (auto* load = dyn_cast<llvm::LoadInst>(&instruction)) {
      add_value(*load, load->getPointerOperand(), load->getType(), load->getAlign(), false);
    } else if (auto* store = dyn_cast<llvm::StoreInst>(&instruction)) {
      add_value(*store, store->getPointerOperand(), store->getValueOperand()->getType(),
                store->getAlign(), true);
    } else if (auto* update = dyn_cast<llvm::AtomicRMWInst>(&instruction)) {
      add_atomic(*update, update->getPointerOperand(), update->getType(), update->getAlign());
    } else if (auto* exchange = dyn_cast<llvm::AtomicCmpXchgInst>(&instruction)) {
      add_atomic(*exchange, exchange->getPointerOperand(), exchange->getNewValOperand()->getType(),
                 exchange->getAlign());
    } else if (auto* memory = dyn_cast<llvm::MemIntrinsic>(&instruction)) {
      auto* copy = dyn_cast<llvm::MemTransferInst>(memory);
      add_run(*memory, memory->getRawDest(), copy != nullptr ? copy->getRawSource() : nullptr,
              memory->getLength(), memory->getDestAlign().valueOrOne());
    } else if (auto* intrinsic = dyn_cast<llvm::IntrinsicInst>(&instruction)) {
      visit_masked(*intrinsic);
    } else if (auto* call = dyn_cast<llvm::CallInst>(&instruction)) {
      visit_library_call(*call);
    }
  }

  void visit_masked(llvm::IntrinsicInst& call) {
    const auto add = [&](unsigned address, llvm::Type* type, unsigned mask, bool writes) {
      llvm::Value* pointer = call.getArgOperand(address);
      llvm::Type* unit = pointer->getType()->isVectorTy() ? type->getScalarType() : type;
      if (add_value(call, pointer, unit, {}, writes))
        accesses_.back().mask = call.getArgOperand(mask);
    };
    // Counted from the end, because newer LLVM has no alignment operand before the mask.
    const unsigned last = call.arg_size() - 1;
    switch (call.getIntrinsicID()) {
      case llvm::Intrinsic::masked_store:
      case llvm::Intrinsic::masked_scatter:
        return add(1, call.getArgOperand(0)->getType(), last, true);
      case llvm::Intrinsic::masked_load:
      case llvm::Intrinsic::masked_gather:
        return add(0, call.getType(), last - 1, false);
      default:
        return;
    }
  }

  void visit_library_call(llvm::CallInst& call) {
    const llvm::Function* callee = call.getCalledFunction();
    if (callee == nullptr || call.isMustTailCall()) return;
    const auto* known =
        std::ranges::find(kMemoryFunctions, callee->getName(), &MemoryFunction::name);
    if (known == kMemoryFunctions.end() ||
        static_cast<int>(call.arg_size()) <=
            std::max<int>(std::max(known->destination, known->size), known->source)) {
      return;
    }
    add_run(call, call.getArgOperand(known->destination),
            known->source < 0 ? nullptr : call.getArgOperand(known->source),
            call.getArgOperand(known->size), {});
  }

  // A narrow atomic is a counter or a flag: nothing builds a pointer from such pieces.
  void add_atomic(llvm::Instruction& atomic, llvm::Value* address, llvm::Type* type,
                  llvm::Align alignment) {
    add_value(atomic, address, type, alignment,
              layout_.getTypeStoreSize(type) >= sizeof(uintptr_t));
  }

  bool add_value(llvm::Instruction& instruction, llvm::Value* address, llvm::Type* type,
                 llvm::Align alignment, bool writes) {
    if (!is_ordinary(address)) return false;
    const llvm::TypeSize bytes = layout_.getTypeStoreSize(type);
    llvm::Value* size = bytes.isScalable()
                            ? nullptr
                            : llvm::ConstantInt::get(llvm::Type::getInt64Ty(type->getContext()),
                                                     bytes.getFixedValue());
    accesses_.push_back({&instruction, address, size, type, nullptr, alignment, writes});
    return true;
  }

  void add_run(llvm::Instruction& call, llvm::Value* destination, llvm::Value* source,
               llvm::Value* size, llvm::Align alignment) {
    if (!is_ordinary(destination) || !size->getType()->isIntegerTy()) return;
    if (source != nullptr && is_ordinary(source)) accesses_.push_back({&call, source, size});
    accesses_.push_back(
        {&call, destination, size, nullptr, nullptr, alignment, true, source == nullptr});
  }

  static bool is_ordinary(const llvm::Value* address) {
    const llvm::Type* type = address->getType();
    return type->isPtrOrPtrVectorTy() && type->getPointerAddressSpace() == 0;
  }

  const llvm::DataLayout& layout_;
  std::vector<Access> accesses_;
};

// Stores in one basic block, at constant offsets from one pointer, that span at most one card's
// worth of bytes. One barrier before the first serves them all.
struct StoreGroup {
  llvm::Value* base;
  int64_t begin;
  int64_t end;
  llvm::Instruction* first;
  llvm::Instruction* last;
  llvm::Align alignment;  // Of base + begin.
};

class Instrumenter {
 public:
  explicit Instrumenter(llvm::Module& module)
      : module_(module), builder_(module.getContext()), word_(builder_.getInt64Ty()) {}

  void check(const Access& access) {
    const auto is_not_heap = [](const llvm::Value* object) {
      return is_on_stack(object) || isa<llvm::GlobalValue>(object);
    };
    if (always_points_to(access.address, is_not_heap)) return;
    builder_.SetInsertPoint(access.instruction);
    for_each_piece(access, [&](llvm::Value* address, llvm::Value* size) {
      call_runtime(access.writes ? "check_write" : "check_read", {address, size});
    });
  }

  void track(llvm::ArrayRef<Access> writes) {
    std::vector<StoreGroup> groups;
    llvm::DenseMap<std::pair<llvm::BasicBlock*, llvm::Value*>, size_t> latest;
    for (const Access& write : writes) {
      const auto* size = llvm::dyn_cast_if_present<llvm::ConstantInt>(write.size);
      if (size == nullptr || size->getZExtValue() > refcount::kCardSize || write.mask != nullptr) {
        track_run(write);
        continue;
      }
      if (size->isZero()) continue;
      int64_t begin = 0;
      llvm::Value* base =
          llvm::GetPointerBaseWithConstantOffset(write.address, begin, module_.getDataLayout());
      if (base->getType() != write.address->getType())
        std::tie(base, begin) = std::pair(write.address, 0);
      const StoreGroup alone{
          base,           begin, begin + size->getSExtValue(), write.instruction, write.instruction,
          write.alignment};
      auto [entry, is_new] = latest.try_emplace({write.instruction->getParent(), base}, 0);
      if (is_new || !join(groups[entry->second], alone)) {
        entry->second = groups.size();
        groups.push_back(alone);
      }
    }
    for (const StoreGroup& group : groups) guard(group);
  }

 private:
  static bool join(StoreGroup& group, const StoreGroup& next) {
    const int64_t begin = std::min(group.begin, next.begin);
    const int64_t end = std::max(group.end, next.end);
    if (end - begin > static_cast<int64_t>(refcount::kCardSize)) return false;
    // A call may not return, and then the later store and its memory need not exist.
    for (const llvm::Instruction* at = group.last; at != next.first; at = at->getNextNode()) {
      if (isa<llvm::CallBase>(at) && !isa<llvm::IntrinsicInst>(at)) return false;
    }
    if (next.begin < group.begin) group.alignment = next.alignment;
    group.begin = begin;
    group.end = end;
    group.last = next.last;
    return true;
  }

  // The runtime never closes a card that a register or a stack points into, nor the next one. So a
  // thread that is stopped between its test and its store finds the card still open, provided that
  // it holds the address all that time. The first assembly hides where the address came from, or
  // the code generator could drop it and compute it again for the second.
  void guard(const StoreGroup& group) {
    builder_.SetInsertPoint(group.first);
    llvm::Value* place = builder_.CreatePtrAdd(group.base, builder_.getInt64(group.begin));
    llvm::Value* address = empty_assembly(word_, "=r,0", builder_.CreatePtrToInt(place, word_));
    open_card(address, 0, group.first);
    const uint64_t size = group.end - group.begin;
    if (size > group.alignment.value()) open_card(address, size - 1, group.first);
    builder_.SetInsertPoint(group.last->getNextNode());
    empty_assembly(builder_.getVoidTy(), "r", address);
  }

  llvm::Value* empty_assembly(llvm::Type* result, llvm::StringRef constraints, llvm::Value* word) {
    auto* type = llvm::FunctionType::get(result, word_, false);
    llvm::CallInst* call = builder_.CreateCall(
        llvm::InlineAsm::get(type, "", constraints, /*hasSideEffects=*/true), word);
    call->setDoesNotThrow();
    return call;
  }

  void open_card(llvm::Value* address, uint64_t offset, llvm::Instruction* before) {
    builder_.SetInsertPoint(before);
    llvm::Value* byte =
        offset == 0 ? address : builder_.CreateAdd(address, builder_.getInt64(offset));
    llvm::Value* card = builder_.CreateLShr(byte, refcount::kCardShift);
    llvm::Constant* table = module_.getOrInsertGlobal(
        runtime_symbol("open_cards"), llvm::ArrayType::get(word_, refcount::kOpenCardSlots));
    llvm::Value* slot =
        builder_.CreateGEP(word_, table, builder_.CreateAnd(card, refcount::kOpenCardSlots - 1));
    // It needs no acquiring load: only stores must follow it, and no processor lets a store take
    // effect before the branch that leads to it is decided.
    llvm::Value* is_closed =
        builder_.CreateICmpNE(builder_.CreateLoad(word_, slot, /*isVolatile=*/true), card);
    builder_.SetInsertPoint(llvm::SplitBlockAndInsertIfThen(
        is_closed, before, false,
        llvm::MDBuilder(module_.getContext()).createUnlikelyBranchWeights()));
    builder_.SetCurrentDebugLocation(before->getDebugLoc());
    // The function then keeps its values in any register across this rare call.
    llvm::CallInst* call = call_runtime("open_card", {card});
    call->setCallingConv(llvm::CallingConv::PreserveMost);
    call->getCalledFunction()->setCallingConv(llvm::CallingConv::PreserveMost);
  }

  void track_run(const Access& write) {
    builder_.SetInsertPoint(write.instruction);
    for_each_piece(write, [&](llvm::Value* address, llvm::Value* size) {
      call_runtime(write.zeroes ? "will_clear" : "will_write", {address, size});
    });
    if (write.zeroes) return;
    builder_.SetInsertPoint(write.instruction->getNextNode());
    for_each_piece(write, [&](llvm::Value* address, llvm::Value* size) {
      call_runtime("did_write", {address, size});
    });
  }

  // An access with no size is to a vector whose length only the processor knows, as in SVE.
  llvm::Value* size_of(const Access& access) {
    if (access.size != nullptr) return builder_.CreateZExtOrTrunc(access.size, word_);
    return builder_.CreateTypeSize(word_, module_.getDataLayout().getTypeStoreSize(access.type));
  }

  // Calls `use` for each run of bytes. A lane that the mask leaves out has size zero.
  void for_each_piece(const Access& access,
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

  void for_each_lane(llvm::ElementCount count, llvm::function_ref<void(llvm::Value*)> visit) {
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

  llvm::CallInst* call_runtime(llvm::StringRef name, llvm::ArrayRef<llvm::Value*> arguments) {
    llvm::SmallVector<llvm::Type*> parameters;
    for (const llvm::Value* argument : arguments) parameters.push_back(argument->getType());
    auto* type = llvm::FunctionType::get(builder_.getVoidTy(), parameters, false);
    llvm::CallInst* call = builder_.CreateCall(runtime_function(module_, name, type), arguments);
    call->setDoesNotThrow();
    return call;
  }

  llvm::Module& module_;
  llvm::IRBuilder<> builder_;
  llvm::Type* word_;
};

}  // namespace

void count_references(llvm::Module& module, bool check_accesses) {
  // The runtime starts in refcount mode when it finds this symbol. With -ffat-lto-objects the
  // pipeline runs twice, and the symbol also shows that the work is done.
  const std::string marker_name = runtime_symbol("refcount_module");
  if (module.getNamedGlobal(marker_name) != nullptr) return;
  llvm::GlobalVariable* marker =
      define_once(module, marker_name, llvm::ConstantInt::getTrue(module.getContext()));
  marker->setLinkage(llvm::GlobalValue::WeakODRLinkage);
  marker->setVisibility(llvm::GlobalValue::DefaultVisibility);
  marker->setDSOLocal(false);
  llvm::appendToUsed(module, {marker});
  require_runtime(module);

  // An ifunc's resolver runs before the runtime's symbols are bound.
  llvm::SmallPtrSet<const llvm::Function*, 4> resolvers;
  for (const llvm::GlobalIFunc& ifunc : module.ifuncs())
    resolvers.insert(ifunc.getResolverFunction());

  Instrumenter instrumenter(module);
  for (llvm::Function& function : module) {
    if (function.isDeclaration() || resolvers.contains(&function) ||
        function.hasFnAttribute(llvm::Attribute::Naked) ||
        function.hasFnAttribute(llvm::Attribute::DisableSanitizerInstrumentation)) {
      continue;
    }
    std::vector<Access> accesses = AccessFinder(function).take();
    if (check_accesses) {
      for (const Access& access : accesses) instrumenter.check(access);
    }
    std::erase_if(accesses, std::not_fn(may_change_pointer));
    instrumenter.track(accesses);
    // These were inferred from a body that did not call the runtime.
    if (check_accesses || !accesses.empty()) function.removeFnAttr(llvm::Attribute::Memory);
  }
}

}  // namespace cling::plugin
