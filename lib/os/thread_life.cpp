#include "os/thread_life.h"

#include <cerrno>

namespace cling::os {

void ThreadLife::begin() {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&mutex_, &attributes);
  pthread_mutexattr_destroy(&attributes);
  // It is new, so this succeeds, and a lock-order checker has no order to learn from it.
  static_cast<void>(pthread_mutex_trylock(&mutex_));
}

void ThreadLife::end() { pthread_mutex_unlock(&mutex_); }

bool ThreadLife::reap() {
  if (pthread_mutex_trylock(&mutex_) != EOWNERDEAD) return false;
  pthread_mutex_consistent(&mutex_);
  end();
  return true;
}

}  // namespace cling::os
