// What the source says about the IR. The passes see Clang's syntax tree only through this.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "allocation_functions.h"

namespace clang {
class ASTContext;
}
namespace llvm {
class CallBase;
class Function;
class Module;
}  // namespace llvm

namespace cling::plugin {

struct ObjectType {
  std::string name;      // For people.
  std::string identity;  // Equal for one type in every file. Empty if its sites must stay apart.
  bool is_file_local;    // Another file may use the same identity for another type.
};

struct Inference {
  std::optional<ObjectType> type;
  const char* obstacle = nullptr;  // Why there is no type, or why it has no identity.
};

class Source {
 public:
  // Takes out of the module the links to declarations that Clang was asked to leave in it.
  static std::unique_ptr<Source> read(clang::ASTContext& context, llvm::Module& module);
  virtual ~Source() = default;

  virtual Inference infer_type(const llvm::CallBase& call, const AllocationFunction& callee) = 0;
  // The name of T if the call reads like `(T*)xmalloc(sizeof(T))`, and otherwise empty.
  virtual std::string type_asked_of_wrapper(const llvm::CallBase& call, bool is_named_wrapper) = 0;
  virtual std::string name_of(const llvm::Function& function) const = 0;
  // Whether the signature can give the caller memory of no particular type, as `void*` does.
  virtual bool hands_out_raw_memory(const llvm::Function& function) const = 0;
  virtual bool is_std_allocate(const llvm::Function& function) const = 0;
};

}  // namespace cling::plugin
