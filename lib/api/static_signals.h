// The older relatives of sigaction, for a static program. It has ours under these names, so the
// linker leaves libc's out.
#pragma once

#include <csignal>

namespace cling::static_signals {

sighandler_t signal(int number, sighandler_t handler);
sighandler_t sysv_signal(int number, sighandler_t handler);
sighandler_t sigset(int number, sighandler_t handler);
int sigignore(int number);

}  // namespace cling::static_signals
