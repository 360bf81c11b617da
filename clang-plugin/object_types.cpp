#include "object_types.h"

#include <clang/AST/DeclTemplate.h>

namespace cling::plugin {
namespace {

using clang::QualType;

const clang::RecordDecl* definition_of(const clang::ASTContext& context, QualType type) {
  const clang::RecordDecl* record = element_of(context, type)->getAsRecordDecl();
  return record != nullptr ? record->getDefinition() : nullptr;
}

// A union, or a struct around nothing but unions and arrays of bytes.
bool is_storage(const clang::ASTContext& context, const clang::RecordDecl& record) {
  if (record.isUnion()) return true;
  const auto* as_class = llvm::dyn_cast<clang::CXXRecordDecl>(&record);
  if (as_class != nullptr && (as_class->getNumBases() != 0 || as_class->isDynamicClass())) {
    return false;
  }
  return llvm::all_of(record.fields(), [&](const clang::FieldDecl* field) {
    const QualType type = field->getType();
    const clang::RecordDecl* member = definition_of(context, type);
    return member != nullptr ? is_storage(context, *member)
                             : type->isArrayType() && is_raw(context, type);
  });
}

bool has_open_end(const clang::ASTContext& context, const clang::RecordDecl& record) {
  return record.hasFlexibleArrayMember() || llvm::any_of(record.fields(), [&](const auto* field) {
           const clang::ConstantArrayType* array = context.getAsConstantArrayType(field->getType());
           return array != nullptr && array->getSize() == 0;
         });
}

// The C library defines it as a struct.
bool is_max_align(const clang::RecordDecl& record) {
  const clang::TypedefNameDecl* name = record.getTypedefNameForAnonDecl();
  return name != nullptr && name->getName() == "max_align_t";
}

// The arguments of the standard library's template that the record is, or is a member of.
llvm::ArrayRef<clang::TemplateArgument> library_arguments(const clang::RecordDecl& record) {
  const clang::ClassTemplateSpecializationDecl* instance = nullptr;
  const clang::DeclContext* scope = &record;
  for (; scope != nullptr && !scope->isStdNamespace(); scope = scope->getParent()) {
    if (instance == nullptr)
      instance = llvm::dyn_cast<clang::ClassTemplateSpecializationDecl>(scope);
  }
  if (scope == nullptr || instance == nullptr) return {};
  // Its characters are text, whichever site made it.
  if (instance->getName() == "basic_string") return {};
  return instance->getTemplateArgs().asArray();
}

}  // namespace

QualType element_of(const clang::ASTContext& context, QualType type) {
  return context.getBaseElementType(type.getCanonicalType()).getUnqualifiedType();
}

bool is_raw(const clang::ASTContext& context, QualType type) {
  if (type->isVoidType()) return true;
  return type->isObjectType() && !type->isIncompleteType() &&
         context.getTypeSizeInChars(element_of(context, type)).getQuantity() <= 1;
}

bool is_raw_pointer(const clang::ASTContext& context, QualType type) {
  return !type.isNull() && type->isPointerType() && is_raw(context, type->getPointeeType());
}

bool is_raw_out_parameter(const clang::ASTContext& context, QualType type) {
  return !type.isNull() && is_raw_pointer(context, type->getPointeeType());
}

ObjectTypes::ObjectTypes(clang::ASTContext& context)
    : context_(context), mangler_(context.createMangleContext()), policy_(context.getLangOpts()) {
  policy_.AnonymousTagLocations = false;
  policy_.SuppressTagKeyword = true;
  policy_.Bool = true;
}

const char* ObjectTypes::why_meaningless(QualType type) const {
  const clang::RecordDecl* record = element_of(context_, type)->getAsRecordDecl();
  if (record == nullptr || is_max_align(*record)) return "a scalar may mean anything";
  if (const clang::RecordDecl* definition = record->getDefinition()) {
    if (is_storage(context_, *definition)) return "a union or a buffer holds several types";
    if (has_open_end(context_, *definition)) return "anything may follow a flexible array's header";
  }

  // `std::array<uint64_t, 4>` and the node of a `std::list<uint64_t>` say no more than `uint64_t`.
  llvm::SmallVector<clang::TemplateArgument> arguments(library_arguments(*record));
  if (arguments.empty()) return nullptr;
  while (!arguments.empty()) {
    const clang::TemplateArgument argument = arguments.pop_back_val();
    if (argument.getKind() == clang::TemplateArgument::Pack) {
      llvm::append_range(arguments, argument.pack_elements());
    } else if (argument.getKind() == clang::TemplateArgument::Type &&
               why_meaningless(argument.getAsType()) == nullptr) {
      return nullptr;
    }
  }
  return "the library's template says no more than its arguments";
}

std::string ObjectTypes::identity_of(QualType type) const {
  std::string identity;
  llvm::raw_string_ostream out(identity);
  mangler_->mangleCanonicalTypeName(type, out);
  // Each C file may give a name to a struct of its own, and each library to a hidden class.
  print_layout(type, out);
  return identity;
}

void ObjectTypes::print_layout(QualType type, llvm::raw_ostream& out) const {
  const clang::RecordDecl* record = definition_of(context_, type);
  if (record == nullptr) return;
  out << (record->isUnion() ? '(' : '{') << context_.getTypeSize(element_of(context_, type));
  if (const auto* as_class = llvm::dyn_cast<clang::CXXRecordDecl>(record)) {
    for (const clang::CXXBaseSpecifier& base : as_class->bases()) {
      out << ':' << definition_of(context_, base.getType())->getName();
      print_layout(base.getType(), out);
    }
    // Clang declares an implicit member only in the files that need it.
    for (const clang::CXXMethodDecl* method : as_class->methods()) {
      if (method->isVirtual() && !method->isImplicit()) out << '!' << method->getDeclName();
    }
  }
  for (const clang::FieldDecl* field : record->fields()) {
    out << ';' << field->getName() << '@' << context_.getFieldOffset(field) << ':';
    // Printing a class template's arguments is slow, and its own fields follow anyway.
    if (!field->getType()->isRecordType()) field->getType().getCanonicalType().print(out, policy_);
    print_layout(field->getType(), out);
  }
  out << '}';
}

}  // namespace cling::plugin
