#pragma once

#include <pthread.h>

namespace cling::os {

// Shows whether the thread that took it has died. A key destructor cannot: a thread may first
// allocate in the last round of destructors. The kernel marks a robust mutex whose holder is gone.
class ThreadLife {
 public:
  // The calling thread takes it; any earlier holder is forgotten.
  void begin();
  // By the thread that took it.
  void end();
  // By any thread, one at a time. True at most once, and then it is as after end().
  bool reap();

  // The calling thread lets go of the one that it has, if libc needs that for a child to begin() it
  // anew. No thread may reap meanwhile. Only the parent resumes.
  static void pause_for_fork();
  static void resume_after_fork();

 private:
  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
};

}  // namespace cling::os
