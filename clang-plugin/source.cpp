#include "source.h"

#include <clang/AST/ASTContext.h>
#include <clang/AST/DeclCXX.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include <map>
#include <vector>

#include "expressions.h"
#include "object_types.h"

namespace cling::plugin {
namespace {

using clang::QualType;
using llvm::dyn_cast;
using llvm::dyn_cast_or_null;

class SyntaxTree final : public Source {
 public:
  SyntaxTree(clang::ASTContext& context, llvm::Module& module)
      : context_(context), types_(context) {
    take_declarations(module);
  }

  Inference infer_type(const llvm::CallBase& call, const AllocationFunction& callee) override {
    const llvm::Function& function = *call.getFunction();
    const QualType element = std_allocator_element(function);
    const Guess guess = element.isNull() ? body_of(function).guess_at(call.getDebugLoc(), callee)
                                         : Guess{element_of(context_, element)};
    if (guess.type.isNull()) return {std::nullopt, guess.obstacle};
    if (is_raw(context_, guess.type)) return {std::nullopt, "bytes may hold anything"};

    const char* obstacle =
        guess.is_unit ? "the type is only a unit of size" : types_.why_meaningless(guess.type);
    if (obstacle != nullptr) return {ObjectType{name_of(guess), {}, false}, obstacle};
    return {ObjectType{name_of(guess), types_.identity_of(guess.type) + suffix_of(guess),
                       !clang::isExternallyVisible(guess.type->getLinkage())}};
  }

  std::string type_asked_of_wrapper(const llvm::CallBase& call, bool is_named_wrapper) override {
    const llvm::Function* callee = call.getCalledFunction();
    if (!call.isIndirectCall() && (callee == nullptr || !hands_out_raw_memory(*callee))) return {};
    const Guess guess =
        body_of(*call.getFunction())
            .guess_at_wrapper(call.getDebugLoc(), functions_.lookup(callee), is_named_wrapper);
    return guess.type.isNull() || is_raw(context_, guess.type) ? "" : name_of(guess);
  }

  std::string name_of(const llvm::Function& function) const override {
    const clang::FunctionDecl* declaration = functions_.lookup(&function);
    if (declaration == nullptr) return function.getName().str();
    std::string name;
    llvm::raw_string_ostream stream(name);
    declaration->printQualifiedName(stream, types_.policy());
    return name;
  }

  bool hands_out_raw_memory(const llvm::Function& function) const override {
    const clang::FunctionDecl* declaration = functions_.lookup(&function);
    if (declaration == nullptr) return false;
    const QualType result = declaration->getReturnType();
    return is_raw_pointer(context_, result) ||
           context_.hasSameUnqualifiedType(result, context_.getUIntPtrType()) ||
           std::ranges::any_of(declaration->parameters(), [&](const clang::ParmVarDecl* parameter) {
             return is_raw_out_parameter(context_, parameter->getType());
           });
  }

  bool is_std_allocate(const llvm::Function& function) const override {
    return !std_allocator_element(function).isNull();
  }

 private:
  static const char* suffix_of(const Guess& guess) { return guess.has_cookie ? "[]" : ""; }

  std::string name_of(const Guess& guess) const {
    return guess.type.getAsString(types_.policy()) + suffix_of(guess);
  }

  // The links hold addresses of this process, which must not reach the output.
  void take_declarations(llvm::Module& module) {
    const unsigned local_link = module.getContext().getMDKindID("clang.decl.ptr");
    for (llvm::Function& function : module) {
      for (llvm::Instruction& instruction : llvm::instructions(function)) {
        if (llvm::isa<llvm::AllocaInst>(instruction)) instruction.setMetadata(local_link, nullptr);
      }
    }
    llvm::NamedMDNode* links = module.getNamedMetadata("clang.global.decl.ptrs");
    if (links == nullptr) return;
    for (const llvm::MDNode* link : links->operands()) {
      const auto* global = llvm::mdconst::dyn_extract_or_null<llvm::Constant>(link->getOperand(0));
      const auto* declaration = reinterpret_cast<const clang::Decl*>(
          llvm::mdconst::extract<llvm::ConstantInt>(link->getOperand(1))->getZExtValue());
      if (const auto* function = dyn_cast_or_null<clang::FunctionDecl>(declaration)) {
        if (global != nullptr) functions_[global] = function;
      } else if (const auto* variable = dyn_cast_or_null<clang::VarDecl>(declaration)) {
        variables_.push_back(variable);
      }
    }
    links->eraseFromParent();
  }

  // Only functions that may allocate are read, which keeps the cost small and leaves the rest of a
  // precompiled header unloaded.
  const Body& body_of(const llvm::Function& function) {
    const bool initializes_global = function.getName().starts_with("__cxx_global_var_init");
    auto [entry, is_new] = bodies_.try_emplace(initializes_global ? nullptr : &function, context_);
    Body& body = entry->second;
    if (!is_new) return body;
    if (initializes_global) {
      for (const clang::VarDecl* variable : variables_) body.add(variable->getAnyInitializer());
    } else if (const clang::FunctionDecl* definition = functions_.lookup(&function)) {
      body.add(definition->getBody(definition));
      if (const auto* constructor = dyn_cast<clang::CXXConstructorDecl>(definition)) {
        for (const auto* initializer : constructor->inits()) body.add(initializer->getInit());
      }
    }
    return body;
  }

  QualType std_allocator_element(const llvm::Function& function) const {
    const auto* method = dyn_cast_or_null<clang::CXXMethodDecl>(functions_.lookup(&function));
    const auto is_named = [](const clang::NamedDecl* declaration, llvm::StringRef name) {
      return declaration->getIdentifier() != nullptr && declaration->getName() == name;
    };
    if (method == nullptr || !is_named(method, "allocate") ||
        !is_named(method->getParent(), "allocator") || !method->getParent()->isInStdNamespace()) {
      return {};
    }
    return method->getReturnType()->getPointeeType();
  }

  clang::ASTContext& context_;
  ObjectTypes types_;
  llvm::DenseMap<const llvm::Constant*, const clang::FunctionDecl*> functions_;
  std::vector<const clang::VarDecl*> variables_;
  std::map<const llvm::Function*, Body> bodies_;
};

}  // namespace

std::unique_ptr<Source> Source::read(clang::ASTContext& context, llvm::Module& module) {
  return std::make_unique<SyntaxTree>(context, module);
}

}  // namespace cling::plugin
