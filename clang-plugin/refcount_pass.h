// Tells the runtime which memory may gain or lose a pointer.
#pragma once

namespace llvm {
class Module;
}

namespace cling::plugin {

// Runs after optimisation, so that it sees only the stores that remain. With `check_accesses`,
// every read and write also asks whether its object has been freed.
void count_references(llvm::Module& module, bool check_accesses);

}  // namespace cling::plugin
