// Finds the expression that a call was compiled from, and the type that it asks memory for.
#pragma once

#include <clang/AST/ASTContext.h>
#include <llvm/ADT/SmallPtrSet.h>
#include <llvm/IR/DebugLoc.h>

#include <vector>

#include "allocation_functions.h"

namespace cling::plugin {

struct Guess {
  clang::QualType type;
  bool has_cookie = false;
  // The size is a count of bytes that was rounded to the type's size.
  bool is_unit = false;
  const char* obstacle = nullptr;  // Why there is no type.

  static Guess unknown(const char* obstacle) { return {.type = {}, .obstacle = obstacle}; }
  bool operator==(const Guess&) const = default;
};

// The allocations in one function, or in the initialisers of all globals.
class Body {
 public:
  explicit Body(clang::ASTContext& context) : context_(context) {}

  void add(const clang::Stmt* root);

  Guess guess_at(const llvm::DebugLoc& location, const AllocationFunction& callee) const;
  // For a call to a function that may be a wrapper. `callee` is null if the call is indirect.
  Guess guess_at_wrapper(const llvm::DebugLoc& location, const clang::FunctionDecl* callee,
                         bool is_named_wrapper) const;

 private:
  struct Visit {
    const clang::Stmt* node;
    clang::QualType cast;       // What the result is made to point to, if anything but void.
    clang::SourceLocation use;  // Code for a default argument has the location of the call.
  };
  using Sizes = llvm::ArrayRef<const clang::Expr*>;

  static void add_children(const Visit& visit, std::vector<Visit>& work);
  void record(const Visit& visit);
  bool is_at(const Visit& visit, const llvm::DebugLoc& location) const;

  Guess guess_new(const clang::CXXNewExpr& creation) const;
  Guess guess_wrapper_call(const Visit& visit, bool is_named_wrapper) const;
  Guess guess_from_sizes(Sizes sizes, clang::QualType cast) const;
  clang::QualType measured_by(const clang::Expr* term) const;
  std::vector<const clang::Expr*> terms_of(Sizes sizes, bool with_sums) const;
  const clang::VarDecl* unchanging_variable(const clang::Expr* expression) const;
  bool is_size_of(Sizes sizes, clang::QualType type) const;
  bool is_rounded_to(Sizes sizes, clang::QualType type) const;

  clang::ASTContext& context_;
  // Calls and `new` expressions that may allocate.
  std::vector<Visit> expressions_;
  llvm::SmallPtrSet<const clang::ValueDecl*, 16> changed_;
};

}  // namespace cling::plugin
