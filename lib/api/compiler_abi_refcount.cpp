// What code that counts references calls. The barrier's own entry points and tables are in
// modes/refcount, beside the code that serves them.

#include "api/export.h"
#include "modes/refcount/cards.h"
#include "modes/refcount/refcount.h"
#include "os/threads.h"
#include "support/options.h"

namespace cling {
namespace {

// Empty in every other mode.
Extent watched(const void* address, size_t size) {
  return Extent::at(os::without_tag(address_of(address)),
                    options.mode == ModeName::kRefcount ? size : 0);
}

void check(const void* address, const void* instruction, bool is_write) {
  refcount::check({os::without_tag(address_of(address)), address_of(instruction), is_write});
}

}  // namespace
}  // namespace cling

using namespace cling;  // NOLINT(google-build-using-namespace)

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {

CLING_EXPORT void __cling_v1_will_clear(const void* address, size_t size) {
  refcount::cards::open_counted(watched(address, size));
}

CLING_EXPORT void __cling_v1_will_write(const void* address, size_t size) {
  refcount::cards::open_all(watched(address, size));
}

// Another thread's batch may have closed the cards in the middle of the copy.
CLING_EXPORT void __cling_v1_did_write(const void* address, size_t size) {
  if (!os::is_single_threaded()) refcount::cards::open_all(watched(address, size));
}

CLING_EXPORT void __cling_v1_check_read(const void* address, size_t size) {
  if (size != 0) check(address, __builtin_return_address(0), false);
}

CLING_EXPORT void __cling_v1_check_write(const void* address, size_t size) {
  if (size != 0) check(address, __builtin_return_address(0), true);
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
