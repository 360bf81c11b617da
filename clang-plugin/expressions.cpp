#include "expressions.h"

#include <clang/AST/Attr.h>
#include <clang/AST/ExprCXX.h>
#include <clang/Basic/Builtins.h>
#include <clang/Basic/SourceManager.h>

#include "object_types.h"

namespace cling::plugin {
namespace {

using clang::QualType;
using llvm::dyn_cast;

const AllocationFunction* allocation_function(const clang::FunctionDecl* function) {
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

// Null for an indirect call.
const clang::FunctionDecl* callee_of(const clang::Stmt* node) {
  const auto* creation = dyn_cast<clang::CXXNewExpr>(node);
  const clang::FunctionDecl* callee = creation != nullptr
                                          ? creation->getOperatorNew()
                                          : llvm::cast<clang::CallExpr>(node)->getDirectCallee();
  return callee != nullptr ? callee->getCanonicalDecl() : nullptr;
}

// `callee` is what the compiled call names, which for a virtual function is none or an overrider.
bool may_call(const clang::Stmt* node, const clang::FunctionDecl* callee) {
  const clang::FunctionDecl* written = callee_of(node);
  const auto is_virtual = [](const clang::FunctionDecl* function) {
    const auto* method = llvm::dyn_cast_or_null<clang::CXXMethodDecl>(function);
    return method != nullptr && method->isVirtual();
  };
  if (is_virtual(written)) return callee == nullptr || is_virtual(callee);
  return written == (callee != nullptr ? callee->getCanonicalDecl() : nullptr);
}

// A macro puts all its calls at one location, so they have a type only if they agree.
Guess agreed(llvm::ArrayRef<Guess> guesses) {
  if (guesses.empty()) return Guess::unknown("the call has no expression in the source");
  const auto differs = [&](const Guess& guess) {
    return guess.type != guesses[0].type || (!guess.type.isNull() && guess != guesses[0]);
  };
  return llvm::any_of(guesses, differs)
             ? Guess::unknown("allocations of different types share this source location")
             : guesses[0];
}

}  // namespace

void Body::add(const clang::Stmt* root) {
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

void Body::add_children(const Visit& visit, std::vector<Visit>& work) {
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

void Body::record(const Visit& visit) {
  if (const auto* name = dyn_cast<clang::DeclRefExpr>(visit.node)) {
    changed_.insert(name->getDecl());
  } else if (llvm::isa<clang::CXXNewExpr>(visit.node)) {
    expressions_.push_back(visit);
  } else if (const auto* call = dyn_cast<clang::CallExpr>(visit.node)) {
    const auto receives_memory = [&](const clang::Expr* argument) {
      return is_raw_out_parameter(context_, argument->getType());
    };
    if (is_raw_pointer(context_, call->getType()) ||
        llvm::any_of(call->arguments(), receives_memory)) {
      expressions_.push_back(visit);
    }
  }
}

// Clang versions differ on which of two locations a macro's argument gets.
bool Body::is_at(const Visit& visit, const llvm::DebugLoc& location) const {
  if (!location) return false;
  const clang::SourceManager& files = context_.getSourceManager();
  const auto is_there = [&](clang::SourceLocation candidate) {
    const clang::PresumedLoc place = files.getPresumedLoc(candidate);
    return place.isValid() && place.getLine() == location.getLine() &&
           (location.getCol() == 0 || place.getColumn() == location.getCol());
  };
  const std::array written{llvm::cast<clang::Expr>(visit.node)->getExprLoc(), visit.use};
  return llvm::any_of(written, [&](clang::SourceLocation place) {
    return place.isValid() && (is_there(place) || is_there(files.getFileLoc(place)));
  });
}

Guess Body::guess_at(const llvm::DebugLoc& location, const AllocationFunction& callee) const {
  llvm::SmallVector<Guess> guesses;
  for (const Visit& visit : expressions_) {
    const AllocationFunction* written = allocation_function(callee_of(visit.node));
    if (written == nullptr || written->source_name() != callee.source_name() ||
        !is_at(visit, location)) {
      continue;
    }
    const auto* call = dyn_cast<clang::CallExpr>(visit.node);
    if (call == nullptr) {
      guesses.push_back(guess_new(llvm::cast<clang::CXXNewExpr>(*visit.node)));
    } else if (call->getNumArgs() >= written->parameters) {
      const Sizes sizes(call->getArgs() + written->first_size, written->size_count);
      guesses.push_back(guess_from_sizes(sizes, visit.cast));
    }
  }
  return agreed(guesses);
}

Guess Body::guess_at_wrapper(const llvm::DebugLoc& location, const clang::FunctionDecl* callee,
                             bool is_named_wrapper) const {
  llvm::SmallVector<Guess> guesses;
  for (const Visit& visit : expressions_) {
    if (!may_call(visit.node, callee) || !is_at(visit, location)) continue;
    const auto* creation = dyn_cast<clang::CXXNewExpr>(visit.node);
    guesses.push_back(creation != nullptr ? guess_new(*creation)
                                          : guess_wrapper_call(visit, is_named_wrapper));
  }
  return agreed(guesses);
}

Guess Body::guess_new(const clang::CXXNewExpr& creation) const {
  const QualType type = element_of(context_, creation.getAllocatedType());
  if (!creation.isArray()) return {type};
  const std::optional<const clang::Expr*> count = creation.getArraySize();
  return {type,
          creation.doesUsualArrayDeleteWantSize() || type.isDestructedType() != QualType::DK_none,
          count && is_rounded_to(*count, type)};
}

Guess Body::guess_wrapper_call(const Visit& visit, bool is_named_wrapper) const {
  const auto& call = llvm::cast<clang::CallExpr>(*visit.node);
  QualType cast = is_raw_pointer(context_, call.getType()) ? visit.cast : QualType();
  llvm::SmallVector<const clang::Expr*> integers;
  bool takes_object = false;
  for (const clang::Expr* argument : call.arguments()) {
    const clang::Expr* bare = argument->IgnoreParenCasts();
    if (argument->getType()->isIntegerType()) {
      integers.push_back(argument);
    } else if (is_raw_out_parameter(context_, argument->getType())) {
      // `(void**)&node` says as much as a cast of a result.
      const QualType variable = bare->getType()->getPointeeType();
      if (cast.isNull() && !variable.isNull() && variable->isPointerType() &&
          !variable->isVoidPointerType()) {
        cast = variable->getPointeeType();
      }
    } else if (!llvm::isa<clang::StringLiteral, clang::PredefinedExpr>(bare)) {
      takes_object = true;
    }
  }
  const clang::FunctionDecl* callee = call.getDirectCallee();
  const bool is_declared =
      is_named_wrapper || (callee != nullptr && callee->hasAttr<clang::AllocSizeAttr>());
  // In `find(table, &key, sizeof key)` the size is not the result's.
  if (takes_object && cast.isNull() && !is_declared) return {};

  // The other arguments may be flags, an alignment or a line number.
  if (!cast.isNull()) {
    cast = element_of(context_, cast);
    for (const clang::Expr* integer : integers) {
      // A name needs no more than a header of that type, as in `sizeof(Header) + length`.
      const auto measures_cast = [&](const clang::Expr* term) { return measured_by(term) == cast; };
      if (llvm::any_of(terms_of(integer, /*with_sums=*/true), measures_cast)) return {cast};
      const Guess guess = guess_from_sizes(integer, cast);
      if (!guess.type.isNull()) return guess;
    }
  }
  return integers.empty() ? Guess() : guess_from_sizes(integers, cast);
}

Guess Body::guess_from_sizes(Sizes sizes, QualType cast) const {
  llvm::SmallVector<QualType> measured;
  for (const clang::Expr* factor : terms_of(sizes, /*with_sums=*/false)) {
    if (const QualType type = measured_by(factor); !type.isNull()) measured.push_back(type);
  }
  if (!cast.isNull()) cast = element_of(context_, cast);
  if (measured.size() == 1) {
    if (!cast.isNull() && cast != measured[0]) {
      return Guess::unknown("the cast and the sizeof name different types");
    }
    return {.type = measured[0], .is_unit = is_rounded_to(sizes, measured[0])};
  }
  if (measured.empty() && !cast.isNull() && is_size_of(sizes, cast)) return {cast};
  return Guess::unknown("the size is not a multiple of one sizeof");
}

// Null unless the term is a `sizeof`.
QualType Body::measured_by(const clang::Expr* term) const {
  const auto* trait = dyn_cast<clang::UnaryExprOrTypeTraitExpr>(term);
  if (trait == nullptr || trait->getKind() != clang::UETT_SizeOf) return {};
  return element_of(context_, trait->getTypeOfArgument().getNonReferenceType());
}

// What is left once products, and perhaps sums, are taken apart and variables are looked up.
std::vector<const clang::Expr*> Body::terms_of(Sizes sizes, bool with_sums) const {
  std::vector<const clang::Expr*> terms;
  std::vector<const clang::Expr*> work(sizes.begin(), sizes.end());
  llvm::SmallPtrSet<const clang::VarDecl*, 4> expanded;
  while (!work.empty()) {
    const clang::Expr* term = work.back()->IgnoreParenCasts();
    work.pop_back();
    const auto* operation = dyn_cast<clang::BinaryOperator>(term);
    if (operation != nullptr &&
        (operation->getOpcode() == clang::BO_Mul || (with_sums && operation->isAdditiveOp()))) {
      work.insert(work.end(), {operation->getLHS(), operation->getRHS()});
    } else if (const clang::VarDecl* variable = unchanging_variable(term)) {
      if (expanded.insert(variable).second) work.push_back(variable->getInit());
    } else {
      terms.push_back(term);
    }
  }
  return terms;
}

const clang::VarDecl* Body::unchanging_variable(const clang::Expr* expression) const {
  const auto* name = dyn_cast<clang::DeclRefExpr>(expression);
  const auto* variable = name != nullptr ? dyn_cast<clang::VarDecl>(name->getDecl()) : nullptr;
  if (variable == nullptr || llvm::isa<clang::ParmVarDecl>(variable) || !variable->hasInit()) {
    return nullptr;
  }
  const bool is_ours = variable->hasLocalStorage() && !name->refersToEnclosingVariableOrCapture();
  const bool is_const = variable->getType().isConstQualified();
  return is_const || (is_ours && !changed_.contains(variable)) ? variable : nullptr;
}

bool Body::is_size_of(Sizes sizes, QualType type) const {
  if (!type->isObjectType() || type->isIncompleteType()) return false;
  uint64_t product = 1;
  for (const clang::Expr* size : sizes) {
    clang::Expr::EvalResult value;
    if (!size->EvaluateAsInt(value, context_)) return false;
    product *= value.Val.getInt().getLimitedValue();
  }
  return product == static_cast<uint64_t>(context_.getTypeSizeInChars(type).getQuantity());
}

// As in `(bytes / sizeof(Header) + 2) * sizeof(Header)`.
bool Body::is_rounded_to(Sizes sizes, QualType type) const {
  return llvm::any_of(terms_of(sizes, /*with_sums=*/true), [&](const clang::Expr* term) {
    const auto* division = dyn_cast<clang::BinaryOperator>(term);
    return division != nullptr && division->getOpcode() == clang::BO_Div &&
           !division->isEvaluatable(context_) && is_size_of(division->getRHS(), type);
  });
}

}  // namespace cling::plugin
