#include "leaks/ended_threads.h"

namespace cling::leaks {

// musl unmaps a stack once its thread is joined or has detached.
Extent ended_stack_below(Extent /*page*/) { return {}; }

}  // namespace cling::leaks
