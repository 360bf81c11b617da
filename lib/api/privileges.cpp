// A daemon may close every descriptor, and then give up the right to open its log. The call by
// which it does so is the last chance. libcling.a leaves this file out, since a static program has
// no next definition.

#include <unistd.h>

#include <cerrno>

#include "api/export.h"
#include "api/next_definition.h"
#include "os/sealed.h"
#include "report/report.h"
#include "scan/scanner.h"

namespace cling {
namespace {

CLING_SEALED constinit Next<int(const char*)> next_chroot("chroot", nullptr);
CLING_SEALED constinit Next<int(uid_t)> next_setuid("setuid", nullptr);
CLING_SEALED constinit Next<int(uid_t)> next_seteuid("seteuid", nullptr);
CLING_SEALED constinit Next<int(uid_t, uid_t)> next_setreuid("setreuid", nullptr);
CLING_SEALED constinit Next<int(uid_t, uid_t, uid_t)> next_setresuid("setresuid", nullptr);

// They may be called where dlsym is not safe, as in the child of a vfork.
[[gnu::constructor(102)]] void find_next_definitions() {
  next_chroot.keep();
  next_setuid.keep();
  next_seteuid.keep();
  next_setreuid.keep();
  next_setresuid.keep();
}

template <class... Arguments>
int pass_on(const Next<int(Arguments...)>& next, Arguments... arguments) {
  report::keep_log_open();
  scan::close_descriptors();
  if (auto* function = next.get()) return function(arguments...);
  errno = ENOSYS;
  return -1;
}

}  // namespace
}  // namespace cling

using namespace cling;  // NOLINT(google-build-using-namespace)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CLING_INTERPOSER int chroot(const char* path) { return pass_on(next_chroot, path); }
CLING_INTERPOSER int setuid(uid_t user) { return pass_on(next_setuid, user); }
CLING_INTERPOSER int seteuid(uid_t user) { return pass_on(next_seteuid, user); }
CLING_INTERPOSER int setreuid(uid_t real, uid_t effective) {
  return pass_on(next_setreuid, real, effective);
}
CLING_INTERPOSER int setresuid(uid_t real, uid_t effective, uid_t saved) {
  return pass_on(next_setresuid, real, effective, saved);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
