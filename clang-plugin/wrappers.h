// The runtime tells a wrapper's callers apart by return address. This keeps those addresses
// distinct where the optimiser or the linker would make them one.
#pragma once

#include <llvm/ADT/SmallPtrSet.h>

#include <cstdint>
#include <vector>

namespace llvm {
class CallBase;
class Function;
class Instruction;
class Module;
}  // namespace llvm

namespace cling::plugin {

// Whether the memory from this call may reach the function's caller, as its result or through
// one of its parameters.
bool goes_back_to_caller(const llvm::CallBase& call);

// The same, except that a function that returns a pointer must return this one.
bool is_result(const llvm::CallBase& call);

// Gives each copy that inlining makes of an allocation call a return address of its own.
void keep_copies_distinct(llvm::CallBase& call);

// After the last inlining: lets those calls that stayed in their own function become jumps again.
// The pool ID names that function, and its frame would use up a step of unwinding.
void restore_tail_calls(llvm::Module& module);

// Forbids merging, or turning into a jump, the calls in `typed` and every call to these functions,
// to those declared `alloc_size`, and to those that pass such a call's result on. Returns the
// calls.
std::vector<llvm::CallBase*> keep_wrapper_calls_distinct(
    llvm::Module& module, const std::vector<const llvm::Function*>& wrappers,
    const llvm::SmallPtrSetImpl<const llvm::CallBase*>& typed);

// Whether this is a call that one of the functions above has kept distinct.
bool is_distinct(const llvm::Instruction& instruction);

// After optimisation: makes each function with a distinct call unlike every other, so that
// identical code folding leaves it alone.
void prevent_folding(llvm::Module& module, uint64_t file_salt);

}  // namespace cling::plugin
