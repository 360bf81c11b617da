#include "support/layout.h"

#include "os/sealed.h"
#include "support/health.h"

namespace cling {

[[gnu::used]] CLING_SEALED constinit Layout layout{};
constinit Health health;

}  // namespace cling
