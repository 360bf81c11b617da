#include "os/thread_life.h"

#include <cerrno>

#include "os/libc.h"

namespace cling::os {
namespace {

constinit thread_local ThreadLife* own_life = nullptr;

}  // namespace

void ThreadLife::begin() {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&mutex_, &attributes);
  pthread_mutexattr_destroy(&attributes);
  // It is new, so this succeeds, and a lock-order checker has no order to learn from it.
  static_cast<void>(pthread_mutex_trylock(&mutex_));
  if (kForkKeepsRobustList) own_life = this;
}

void ThreadLife::end() {
  if (kForkKeepsRobustList && own_life == this) own_life = nullptr;
  pthread_mutex_unlock(&mutex_);
}

bool ThreadLife::reap() {
  const int result = pthread_mutex_trylock(&mutex_);
  // It is paused.
  if (result == 0) pthread_mutex_unlock(&mutex_);
  if (result != EOWNERDEAD) return false;
  pthread_mutex_consistent(&mutex_);
  end();
  return true;
}

void ThreadLife::pause_for_fork() {
  if (kForkKeepsRobustList && own_life != nullptr) pthread_mutex_unlock(&own_life->mutex_);
}

void ThreadLife::resume_after_fork() {
  if (kForkKeepsRobustList && own_life != nullptr)
    static_cast<void>(pthread_mutex_trylock(&own_life->mutex_));
}

}  // namespace cling::os
