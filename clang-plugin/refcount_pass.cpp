#include "refcount_pass.h"

#include "barriers.h"
#include "memory_accesses.h"
#include "runtime_symbols.h"
#include "store_groups.h"

namespace cling::plugin {
namespace {

void instrument(llvm::Function& function, BarrierWriter& writer, bool check_accesses) {
  std::vector<Access> accesses = find_accesses(function);
  for (const Access& access : accesses) {
    if (check_accesses && may_touch_heap(access)) writer.check(access);
  }
  std::erase_if(accesses, std::not_fn(may_change_pointer));
  for (const StoreGroup& group : group_stores(function, accesses)) writer.guard(group);
  for (const Access& write : accesses) {
    if (!fits_group(write)) writer.guard_run(write);
  }
  // These were inferred from a body that did not call the runtime.
  if (check_accesses || !accesses.empty()) function.removeFnAttr(llvm::Attribute::Memory);
}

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

  BarrierWriter writer(module);
  for (llvm::Function& function : module) {
    if (function.isDeclaration() || resolvers.contains(&function) ||
        function.hasFnAttribute(llvm::Attribute::Naked) ||
        function.hasFnAttribute(llvm::Attribute::DisableSanitizerInstrumentation)) {
      continue;
    }
    instrument(function, writer, check_accesses);
  }
}

}  // namespace cling::plugin
