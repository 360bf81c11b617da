// Leaves marks after calls, for the runtime to read when it learns a site. Their format is in
// lib/site/call_mark_format.h.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace llvm {
class CallBase;
class Function;
class Module;
}  // namespace llvm

namespace cling::plugin {

// The types that calls ask of wrappers, kept from before optimisation until after it. A call
// carries its name in its debug location, because inlining passes that on to the wrapper's calls.
class CallNames {
 public:
  struct Name {
    std::string text;     // Empty for a call that takes no name from its callers.
    bool is_provisional;  // A name from one of its callers replaces it.
  };

  void give(llvm::CallBase& call, std::string text, bool is_provisional = false);
  bool empty() const { return names_.empty(); }
  // The call's own name, or that of a call that it was inlined into.
  std::optional<Name> find(const llvm::CallBase& call) const;

 private:
  std::vector<Name> names_;
};

// Before optimisation, for a function that gives its caller untyped memory and may take a size.
void note_possible_wrapper(llvm::Function& function);

// Runs last, so that nothing comes between a call and its mark.
void mark_calls(llvm::Module& module, const CallNames& names, bool is_before_lto);

}  // namespace cling::plugin
