// What a type says about the memory that holds it, and when two types are the same.
#pragma once

#include <clang/AST/ASTContext.h>
#include <clang/AST/Mangle.h>

#include <memory>
#include <string>

namespace cling::plugin {

// The type without its typedefs, qualifiers and array bounds.
clang::QualType element_of(const clang::ASTContext& context, clang::QualType type);

// Whether it is `void` or one byte long.
bool is_raw(const clang::ASTContext& context, clang::QualType type);
// Such as `void*` and `char*`.
bool is_raw_pointer(const clang::ASTContext& context, clang::QualType type);
// Such as `void**` and `char*&`.
bool is_raw_out_parameter(const clang::ASTContext& context, clang::QualType type);

class ObjectTypes {
 public:
  explicit ObjectTypes(clang::ASTContext& context);

  const clang::PrintingPolicy& policy() const { return policy_; }

  // Why two sites of this type may keep different things in it. Null for a real struct or class.
  const char* why_meaningless(clang::QualType type) const;

  // Equal for one struct or class in every file.
  std::string identity_of(clang::QualType type) const;

 private:
  void print_layout(clang::QualType type, llvm::raw_ostream& out) const;

  clang::ASTContext& context_;
  std::unique_ptr<clang::MangleContext> mangler_;
  clang::PrintingPolicy policy_;
};

}  // namespace cling::plugin
