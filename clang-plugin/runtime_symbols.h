// References from compiled code to the runtime.
#pragma once

#include <llvm/IR/InstrTypes.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include <string>

namespace cling::plugin {

inline std::string runtime_symbol(llvm::StringRef name, unsigned version = 1) {
  return ("__cling_v" + llvm::Twine(version) + "_" + name).str();
}

inline bool calls_runtime(const llvm::CallBase& call) {
  const llvm::Function* callee = call.getCalledFunction();
  return callee != nullptr && callee->getName().starts_with("__cling_");
}

// A variable of which the linker keeps one copy for each program or library.
inline llvm::GlobalVariable* define_once(llvm::Module& module, llvm::StringRef name,
                                         llvm::Constant* value) {
  auto* variable = new llvm::GlobalVariable(module, value->getType(), /*isConstant=*/false,
                                            llvm::GlobalValue::LinkOnceODRLinkage, value, name);
  variable->setVisibility(llvm::GlobalValue::HiddenVisibility);
  variable->setComdat(module.getOrInsertComdat(name));
  return variable;
}

// Refers to a symbol whose name is the advice that a user needs when the link fails.
inline void require_runtime(llvm::Module& module) {
  const llvm::StringRef name = "__cling_runtime_reference";
  if (module.getNamedGlobal(name) != nullptr) return;
  llvm::Constant* advice = module.getOrInsertGlobal(runtime_symbol("needs_linking_with_lcling"),
                                                    llvm::Type::getInt8Ty(module.getContext()));
  llvm::appendToUsed(module, {define_once(module, name, advice)});
}

inline llvm::FunctionCallee runtime_function(llvm::Module& module, llvm::StringRef name,
                                             llvm::FunctionType* type, unsigned version = 1) {
  require_runtime(module);
  llvm::FunctionCallee callee = module.getOrInsertFunction(runtime_symbol(name, version), type);
  // Call through the GOT, which saves the jump in the PLT.
  llvm::cast<llvm::Function>(callee.getCallee())->addFnAttr(llvm::Attribute::NonLazyBind);
  return callee;
}

}  // namespace cling::plugin
