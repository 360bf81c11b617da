#include "store_groups.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/IntrinsicInst.h>

#include "modes/refcount/barrier.h"

namespace cling::plugin {
namespace {

class Grouper {
 public:
  Grouper(llvm::Function& function, llvm::ArrayRef<Access> writes)
      : layout_(function.getDataLayout()) {
    llvm::DenseMap<const llvm::Instruction*, const Access*> write_of;
    for (const Access& write : writes) {
      if (fits_group(write)) write_of[write.instruction] = &write;
    }
    for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal(&function)) {
      Guarded guarded = guarded_before(*block);
      for (llvm::Instruction& instruction : *block) {
        // A call may not return, and then a later store and its memory need not exist. It may also
        // suspend a coroutine, whose frames then hold no card open.
        if (llvm::isa<llvm::CallBase>(instruction) && !llvm::isa<llvm::IntrinsicInst>(instruction))
          guarded.clear();
        if (const Access* write = write_of.lookup(&instruction)) add(*write, guarded);
      }
      guarded_after_[block] = std::move(guarded);
    }
  }

  std::vector<StoreGroup> take() { return std::move(groups_); }

 private:
  // Indexes of the groups whose barriers still hold, oldest first. Each that is used again takes a
  // register meanwhile, so old ones are given up.
  static constexpr size_t kMostGuarded = 8;
  using Guarded = llvm::SmallVector<size_t, kMostGuarded>;

  // Nothing is known yet of a predecessor that closes a loop.
  Guarded guarded_before(llvm::BasicBlock& block) const {
    if (llvm::pred_empty(&block)) return {};
    Guarded guarded = guarded_after_.lookup(*llvm::pred_begin(&block));
    for (llvm::BasicBlock* predecessor : llvm::predecessors(&block)) {
      const Guarded other = guarded_after_.lookup(predecessor);
      llvm::erase_if(guarded, [&](size_t index) { return !llvm::is_contained(other, index); });
    }
    return guarded;
  }

  void add(const Access& write, Guarded& guarded) {
    const int64_t size = llvm::cast<llvm::ConstantInt>(write.size)->getSExtValue();
    if (size == 0) return;
    int64_t begin = 0;
    llvm::Value* base = llvm::GetPointerBaseWithConstantOffset(write.address, begin, layout_);
    if (base->getType() != write.address->getType())
      std::tie(base, begin) = std::pair(write.address, 0);
    StoreGroup alone{base, begin, begin + size, write.alignment, write.instruction, {}};
    for (const size_t index : llvm::reverse(guarded)) {
      if (join(groups_[index], alone)) return;
    }
    if (guarded.size() == kMostGuarded) guarded.erase(guarded.begin());
    guarded.push_back(groups_.size());
    alone.lasts.push_back(write.instruction);
    groups_.push_back(std::move(alone));
  }

  static bool join(StoreGroup& group, const StoreGroup& next) {
    const int64_t begin = std::min(group.begin, next.begin);
    const int64_t end = std::max(group.end, next.end);
    if (group.base != next.base || end - begin > static_cast<int64_t>(refcount::kCardSize))
      return false;
    // A store in another block may not happen, so its memory need not exist.
    const llvm::BasicBlock* block = next.first->getParent();
    if (block != group.first->getParent() && end - begin != group.end - group.begin) return false;
    if (next.begin < group.begin) group.alignment = next.alignment;
    group.begin = begin;
    group.end = end;
    if (group.lasts.back()->getParent() == block) group.lasts.pop_back();
    group.lasts.push_back(next.first);
    return true;
  }

  const llvm::DataLayout& layout_;
  std::vector<StoreGroup> groups_;
  llvm::DenseMap<const llvm::BasicBlock*, Guarded> guarded_after_;
};

}  // namespace

bool fits_group(const Access& write) {
  const auto* size = llvm::dyn_cast_if_present<llvm::ConstantInt>(write.size);
  return size != nullptr && size->getZExtValue() <= refcount::kCardSize && write.mask == nullptr;
}

std::vector<StoreGroup> group_stores(llvm::Function& function, llvm::ArrayRef<Access> writes) {
  return Grouper(function, writes).take();
}

}  // namespace cling::plugin
