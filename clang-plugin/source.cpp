#include "source.h"

#include <clang/AST/ASTContext.h>
#include <clang/AST/ExprCXX.h>
#include <clang/AST/Mangle.h>
#include <clang/Basic/Builtins.h>
#include <clang/Basic/SourceManager.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include <map>
#include <vector>

namespace cling::plugin {
namespace {

using clang::QualType;
using llvm::dyn_cast;
using llvm::dyn_cast_or_null;

QualType element_of(const clang::ASTContext& context, QualType type) {
  return context.getBaseElementType(type.getCanonicalType()).getUnqualifiedType();
}

// One allocation, as it is written.
struct Expression {
  const clang::Expr* node;
  const AllocationFunction* callee;
  QualType cast;  // What the result is made to point to, if anything but void.
  clang::SourceLocation other_location;
};

struct Guess {
  QualType type;
  bool has_cookie = false;
  const char* obstacle = nullptr;

  static Guess unknown(const char* obstacle) { return {{}, false, obstacle}; }
};

// The allocations in one function, or in the initialisers of all globals.
class Body {
 public:
  explicit Body(clang::ASTContext& context) : context_(context) {}

  void add(const clang::Stmt* root) {
    // A work list, because generated code nests deeper than a stack allows.
    std::vector<Visit> work{{root, {}, {}}};
    while (!work.empty()) {
      const Visit visit = work.back();
      work.pop_back();
      if (visit.node == nullptr) continue;
      record(visit);
      add_children(visit, work);
    }
  }

  // A macro puts all its calls at one location, so they have a type only if they agree.
  Guess guess_at(const llvm::DebugLoc& location, const AllocationFunction& callee) const {
    std::optional<Guess> agreed;
    for (const Expression& expression : expressions_) {
      if (expression.callee->source_name() != callee.source_name()) continue;
      if (!is_at(expression.node->getExprLoc(), location) &&
          !is_at(expression.other_location, location)) {
        continue;
      }
      const Guess next = guess(expression);
      if (agreed && (agreed->type != next.type || agreed->has_cookie != next.has_cookie)) {
        return Guess::unknown("allocations of different types share this source location");
      }
      agreed = next;
    }
    return agreed.value_or(Guess::unknown("the call has no expression in the source"));
  }

 private:
  struct Visit {
    const clang::Stmt* node;
    QualType cast;
    clang::SourceLocation use;  // Code for a default argument has the location of the call.
  };

  static void add_children(const Visit& visit, std::vector<Visit>& work) {
    const clang::Stmt* node = visit.node;
    QualType cast;
    if (const auto* conversion = dyn_cast<clang::CastExpr>(node)) {
      // Reading a variable is not a use that could change it.
      if (conversion->getCastKind() == clang::CK_LValueToRValue &&
          llvm::isa<clang::DeclRefExpr>(conversion->getSubExpr()->IgnoreParens())) {
        return;
      }
      const QualType pointee = conversion->getType()->getPointeeType();
      cast = pointee.isNull() || pointee->isVoidType() ? visit.cast : pointee;
    } else if (llvm::isa<clang::ParenExpr, clang::ConditionalOperator>(node)) {
      cast = visit.cast;
    } else if (const auto* argument = dyn_cast<clang::CXXDefaultArgExpr>(node)) {
      const auto use = visit.use.isValid() ? visit.use : argument->getUsedLocation();
      work.push_back({argument->getExpr(), {}, use});
    } else if (const auto* member = dyn_cast<clang::CXXDefaultInitExpr>(node)) {
      work.push_back({member->getExpr(), {}, visit.use});
    }
    // A lambda's body is another function, and perhaps still a template.
    const auto* lambda = dyn_cast<clang::LambdaExpr>(node);
    for (const clang::Stmt* child : node->children()) {
      if (lambda == nullptr || child != lambda->getBody()) work.push_back({child, cast, visit.use});
    }
  }

  static const AllocationFunction* allocation_function(const clang::FunctionDecl* function) {
    if (function == nullptr) return nullptr;
    const auto kind = function->getOverloadedOperator();
    if (function->getBuiltinID() == clang::Builtin::BI__builtin_operator_new ||
        ((kind == clang::OO_New || kind == clang::OO_Array_New) &&
         function->isReplaceableGlobalAllocationFunction())) {
      return find_allocation_function("_Znwm");
    }
    if (function->getIdentifier() == nullptr || !function->isExternC()) return nullptr;
    llvm::StringRef name = function->getName();
    name.consume_front("__builtin_");
    return find_allocation_function(name);
  }

  void record(const Visit& visit) {
    if (const auto* name = dyn_cast<clang::DeclRefExpr>(visit.node)) {
      changed_.insert(name->getDecl());
    } else if (const auto* creation = dyn_cast<clang::CXXNewExpr>(visit.node)) {
      if (const auto* callee = allocation_function(creation->getOperatorNew())) {
        expressions_.push_back({creation, callee, {}, visit.use});
      }
    } else if (const auto* call = dyn_cast<clang::CallExpr>(visit.node)) {
      const auto* callee = allocation_function(call->getDirectCallee());
      if (callee != nullptr && call->getNumArgs() >= callee->parameters) {
        expressions_.push_back({call, callee, visit.cast, visit.use});
      }
    }
  }

  // Clang versions differ on which of the two locations a macro's argument gets.
  bool is_at(clang::SourceLocation written, const llvm::DebugLoc& location) const {
    if (written.isInvalid() || !location) return false;
    const clang::SourceManager& files = context_.getSourceManager();
    return std::ranges::any_of(std::array{written, files.getFileLoc(written)}, [&](auto candidate) {
      const clang::PresumedLoc place = files.getPresumedLoc(candidate);
      return place.isValid() && place.getLine() == location.getLine() &&
             (location.getCol() == 0 || place.getColumn() == location.getCol());
    });
  }

  Guess guess(const Expression& expression) const {
    if (const auto* creation = dyn_cast<clang::CXXNewExpr>(expression.node)) {
      const QualType type = element_of(context_, creation->getAllocatedType());
      return {type, creation->isArray() && (creation->doesUsualArrayDeleteWantSize() ||
                                            type.isDestructedType() != QualType::DK_none)};
    }
    const auto& call = llvm::cast<clang::CallExpr>(*expression.node);
    const llvm::ArrayRef sizes(call.getArgs() + expression.callee->first_size,
                               expression.callee->size_count);
    const std::vector<QualType> measured = sizeof_factors(sizes);
    const QualType cast =
        expression.cast.isNull() ? QualType() : element_of(context_, expression.cast);
    if (measured.size() == 1) {
      if (!cast.isNull() && cast != measured[0]) {
        return Guess::unknown("the cast and the sizeof name different types");
      }
      return {measured[0]};
    }
    if (measured.empty() && !cast.isNull() && is_size_of(sizes, cast)) return {cast};
    return Guess::unknown("the size is not a multiple of one sizeof");
  }

  std::vector<QualType> sizeof_factors(llvm::ArrayRef<const clang::Expr*> sizes) const {
    std::vector<QualType> types;
    std::vector<const clang::Expr*> factors(sizes.begin(), sizes.end());
    llvm::SmallPtrSet<const clang::VarDecl*, 4> expanded;
    while (!factors.empty()) {
      const clang::Expr* factor = factors.back()->IgnoreParenCasts();
      factors.pop_back();
      if (const auto* product = dyn_cast<clang::BinaryOperator>(factor)) {
        if (product->getOpcode() != clang::BO_Mul) continue;
        factors.insert(factors.end(), {product->getLHS(), product->getRHS()});
      } else if (const auto* trait = dyn_cast<clang::UnaryExprOrTypeTraitExpr>(factor)) {
        if (trait->getKind() != clang::UETT_SizeOf) continue;
        types.push_back(element_of(context_, trait->getTypeOfArgument().getNonReferenceType()));
      } else if (const clang::VarDecl* variable = unchanging_variable(factor)) {
        if (expanded.insert(variable).second) factors.push_back(variable->getInit());
      }
    }
    return types;
  }

  const clang::VarDecl* unchanging_variable(const clang::Expr* expression) const {
    const auto* name = dyn_cast<clang::DeclRefExpr>(expression);
    const auto* variable = name != nullptr ? dyn_cast<clang::VarDecl>(name->getDecl()) : nullptr;
    if (variable == nullptr || llvm::isa<clang::ParmVarDecl>(variable) || !variable->hasInit()) {
      return nullptr;
    }
    const bool is_ours = variable->hasLocalStorage() && !name->refersToEnclosingVariableOrCapture();
    const bool is_const = variable->getType().isConstQualified();
    return is_const || (is_ours && !changed_.contains(variable)) ? variable : nullptr;
  }

  bool is_size_of(llvm::ArrayRef<const clang::Expr*> sizes, QualType type) const {
    if (!type->isObjectType() || type->isIncompleteType()) return false;
    uint64_t product = 1;
    for (const clang::Expr* size : sizes) {
      clang::Expr::EvalResult value;
      if (!size->EvaluateAsInt(value, context_)) return false;
      product *= value.Val.getInt().getLimitedValue();
    }
    return product == static_cast<uint64_t>(context_.getTypeSizeInChars(type).getQuantity());
  }

  clang::ASTContext& context_;
  std::vector<Expression> expressions_;
  llvm::SmallPtrSet<const clang::ValueDecl*, 16> changed_;
};

class SyntaxTree final : public Source {
 public:
  SyntaxTree(clang::ASTContext& context, llvm::Module& module)
      : context_(context), mangler_(context.createMangleContext()), policy_(context.getLangOpts()) {
    policy_.AnonymousTagLocations = false;
    policy_.SuppressTagKeyword = true;
    policy_.Bool = true;
    take_declarations(module);
  }

  Inference infer_type(const llvm::CallBase& call, const AllocationFunction& callee) override {
    const llvm::Function& function = *call.getFunction();
    const QualType element = std_allocator_element(function);
    const Guess guess = element.isNull() ? body_of(function).guess_at(call.getDebugLoc(), callee)
                                         : Guess{element_of(context_, element)};
    if (guess.type.isNull()) return {std::nullopt, guess.obstacle};
    if (is_raw(guess.type)) return {std::nullopt, "bytes may hold anything"};

    ObjectType type{
        {}, guess.type.getAsString(policy_), !clang::isExternallyVisible(guess.type->getLinkage())};
    llvm::raw_string_ostream identity(type.identity);
    mangler_->mangleCanonicalTypeName(guess.type, identity);
    // C lets each file give a name to a struct of its own, so the name is not enough.
    const QualType pointee = guess.type->getPointeeType();
    print_fields(pointee.isNull() ? guess.type : pointee, identity);
    if (guess.has_cookie) {
      identity << "[]";
      type.name += "[]";
    }
    return {std::move(type)};
  }

  std::string name_of(const llvm::Function& function) const override {
    const clang::FunctionDecl* declaration = functions_.lookup(&function);
    if (declaration == nullptr) return function.getName().str();
    std::string name;
    llvm::raw_string_ostream stream(name);
    declaration->printQualifiedName(stream, policy_);
    return name;
  }

  bool hands_out_raw_memory(const llvm::Function& function) const override {
    const clang::FunctionDecl* declaration = functions_.lookup(&function);
    if (declaration == nullptr) return false;
    const auto points_to_raw = [&](QualType type) {
      return !type.isNull() && type->isPointerType() && is_raw(type->getPointeeType());
    };
    const QualType result = declaration->getReturnType();
    return points_to_raw(result) ||
           context_.hasSameUnqualifiedType(result, context_.getUIntPtrType()) ||
           std::ranges::any_of(declaration->parameters(), [&](const clang::ParmVarDecl* parameter) {
             return points_to_raw(parameter->getType()->getPointeeType());
           });
  }

  bool is_std_allocate(const llvm::Function& function) const override {
    return !std_allocator_element(function).isNull();
  }

 private:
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

  // Only functions that allocate are read, which keeps the cost small and leaves the rest of a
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

  bool is_raw(QualType type) const {
    if (type->isVoidType()) return true;
    return type->isObjectType() && !type->isIncompleteType() &&
           context_.getTypeSizeInChars(element_of(context_, type)).getQuantity() <= 1;
  }

  void print_fields(QualType type, llvm::raw_ostream& out) const {
    const clang::RecordDecl* record = element_of(context_, type)->getAsRecordDecl();
    if (record == nullptr || (record = record->getDefinition()) == nullptr) return;
    out << (record->isUnion() ? '(' : '{') << context_.getTypeSize(element_of(context_, type));
    for (const clang::FieldDecl* field : record->fields()) {
      out << ';' << field->getName() << '@' << context_.getFieldOffset(field) << ':';
      // Printing a class template's arguments is slow, and its own fields follow anyway.
      if (!field->getType()->isRecordType())
        field->getType().getCanonicalType().print(out, policy_);
      print_fields(field->getType(), out);
    }
    out << '}';
  }

  clang::ASTContext& context_;
  std::unique_ptr<clang::MangleContext> mangler_;
  clang::PrintingPolicy policy_;
  llvm::DenseMap<const llvm::Constant*, const clang::FunctionDecl*> functions_;
  std::vector<const clang::VarDecl*> variables_;
  std::map<const llvm::Function*, Body> bodies_;
};

}  // namespace

std::unique_ptr<Source> Source::read(clang::ASTContext& context, llvm::Module& module) {
  return std::make_unique<SyntaxTree>(context, module);
}

}  // namespace cling::plugin
