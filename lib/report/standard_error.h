// Standard error, for what is said at exit. Many programs have closed it by then.
#pragma once

namespace cling::report::standard_error {

// That of standard error, or of a copy that stands for it.
int descriptor();

// For a process that is about to run its exit handlers: the copy stands for it from now on.
void keep();

// For start-up. This copy serves only after use_spare_if_closed().
void make_spare();
void use_spare_if_closed();
// A child may be a daemon, whose caller waits for the end of the pipe.
void drop_spare();

}  // namespace cling::report::standard_error
