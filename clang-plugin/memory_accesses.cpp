#include "memory_accesses.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

namespace cling::plugin {
namespace {

using llvm::dyn_cast;
using llvm::isa;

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

// By the language's aliasing rules, what has such a tag is a number that is no part of a pointer.
// `char` and union members may alias anything, and `long` may be a `uintptr_t`.
bool is_plain_number(const llvm::MDNode* tag, uint64_t size) {
  const auto* type = tag != nullptr ? dyn_cast<llvm::MDNode>(tag->getOperand(1)) : nullptr;
  const auto* name = type != nullptr ? dyn_cast<llvm::MDString>(type->getOperand(0)) : nullptr;
  if (name == nullptr) return false;
  if (llvm::is_contained({"bool", "_Bool", "short", "int", "float", "double", "long double"},
                         name->getString())) {
    return true;
  }
  // A field of a struct that is declared `char` is just that.
  const bool is_field = tag->getOperand(0) != tag->getOperand(1);
  if (name->getString() == "omnipotent char") return is_field;
  // An enumeration or a wide character. A program may have its own type for raw bytes.
  return size < sizeof(uintptr_t) && (size > 1 || is_field);
}

// The assignment of a struct lists its fields, each as an offset, a size and a tag.
bool copies_plain_numbers(const llvm::Instruction& copy) {
  const llvm::MDNode* fields = copy.getMetadata(llvm::LLVMContext::MD_tbaa_struct);
  if (fields == nullptr || fields->getNumOperands() == 0) return false;
  for (unsigned index = 0; index + 2 < fields->getNumOperands(); index += 3) {
    const auto* size = llvm::mdconst::extract<llvm::ConstantInt>(fields->getOperand(index + 1));
    if (!is_plain_number(dyn_cast<llvm::MDNode>(fields->getOperand(index + 2)),
                         size->getZExtValue())) {
      return false;
    }
  }
  return true;
}

bool writes_plain_numbers(const Access& write) {
  if (write.type == nullptr) return copies_plain_numbers(*write.instruction);
  const llvm::DataLayout& layout = write.instruction->getModule()->getDataLayout();
  return is_plain_number(write.instruction->getMetadata(llvm::LLVMContext::MD_tbaa),
                         layout.getTypeStoreSize(write.type).getKnownMinValue());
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

}  // namespace

std::vector<Access> find_accesses(llvm::Function& function) {
  return AccessFinder(function).take();
}

bool may_touch_heap(const Access& access) {
  return !always_points_to(access.address, [](const llvm::Value* object) {
    return is_on_stack(object) || isa<llvm::GlobalValue>(object);
  });
}

bool may_change_pointer(const Access& access) {
  return access.writes && !always_points_to(access.address, is_on_stack) &&
         !writes_plain_numbers(access);
}

}  // namespace cling::plugin
