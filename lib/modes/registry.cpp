#include "modes/registry.h"

#include "modes/counting/counting.h"
#include "modes/detect/detect.h"
#include "modes/hardened/hardened.h"
#include "modes/pool/pool.h"
#include "modes/quarantine/quarantine.h"
#include "modes/recovery/recovery.h"
#include "modes/refcount/refcount.h"
#include "modes/sample/sample.h"
#include "modes/spacing/spacing.h"
#include "modes/zero_on_free/zero_on_free.h"

namespace cling {
namespace {

Mode& start_base_mode(ModeName name) {
  switch (name) {
    case ModeName::kPool:
      return options.recover_addresses ? recovery::start() : pool::start();
    case ModeName::kHardened:
      return hardened::start(nullptr);
    case ModeName::kHardenedQuarantine:
      return hardened::start(&quarantine::start());
    case ModeName::kDetect:
      return detect::start();
    case ModeName::kQuarantine:
      return quarantine::start();
    case ModeName::kRefcount:
      return refcount::start();
  }
  __builtin_unreachable();
}

}  // namespace

Mode& start_mode(ModeName name) {
  if (!options.zero_on_free) options.zero_on_free = is_hardened(name);
  Mode* mode = &start_base_mode(name);
  if (options.leaks && name == ModeName::kPool) mode = &start_spacing(*mode);
  // The quarantine always wipes, but only the layer checks at reuse.
  if (*options.zero_on_free && !is_hardened(name)) mode = &start_zero_on_free(*mode);
  if (options.sample != 0 && name != ModeName::kDetect) mode = &sample::start(*mode, name);
  // Outermost, so that it counts what the program sees.
  if (options.stats || options.profile[0] != '\0') mode = &counting::start(*mode);
  return *mode;
}

}  // namespace cling
