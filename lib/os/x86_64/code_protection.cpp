#include "os/pages.h"

namespace cling::os {

// Branch tracking is a matter of the thread here, not of the page.
unsigned protection_for_branches(Extent /*properties*/) { return 0; }

}  // namespace cling::os
