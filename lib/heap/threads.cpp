#include "heap/threads.h"

#include <pthread.h>

#include "heap/central.h"
#include "heap/validate.h"
#include "os/process.h"
#include "os/thread_life.h"
#include "site/sites.h"
#include "support/meta_heap.h"

namespace cling::heap {

constinit ThreadHeap no_heap;
constinit thread_local ThreadState this_thread;

namespace threads {
namespace {

constexpr uint64_t kPeriodMilliseconds = 1000;
// This many heaps without a thread keep their pages, for programs that start thread after thread.
constexpr size_t kWarmIdleHeaps = 32;
// A new thread looks at this many heaps for one whose thread has died unnoticed.
constexpr size_t kDeathChecks = 8;

struct Member {
  ThreadHeap heap;
  os::ThreadLife life;
  Links<Member> links{};
};
using MemberList = List<Member, &Member::links>;

// The registry lock guards the lists and the counts.
constinit os::Lock registry_lock;
constinit MemberList attached;
// Both have the most recently used at the back. Cold heaps have been trimmed.
constinit MemberList warm;
constinit MemberList cold;
constinit size_t warm_count = 0;
constinit size_t member_count = 0;

constinit pthread_key_t exit_key = 0;
constinit bool has_exit_key = false;
alignas(os::kCacheLineSize) constinit std::atomic<uint64_t> period_end = 0;

template <class Visit>
void for_each_in(const MemberList& list, Visit visit) {
  for (Member* member = list.front(); member != nullptr;)
    visit(*std::exchange(member, list.after(*member)));
}

template <class Visit>
void for_each_member(Visit visit) {
  for (const MemberList* list : {&attached, &warm, &cold}) for_each_in(*list, visit);
}

void make_idle(Member& member) {
  attached.remove(member);
  warm.push_back(member);
  ++warm_count;
}

// Returns whether there were pages.
bool cool_oldest() {
  Member& member = *warm.front();
  warm.remove(member);
  --warm_count;
  cold.push_back(member);
  return member.heap.trim(true);
}

void detach(void* value) {
  Member& member = *static_cast<Member*>(value);
  this_thread = {};
  const os::Hold hold(registry_lock);
  member.life.end();
  make_idle(member);
  if (warm_count > kWarmIdleHeaps) cool_oldest();
}

void reap(size_t checks) {
  for (; checks > 0 && !attached.empty(); --checks) {
    Member& member = *attached.front();
    attached.rotate();
    if (member.life.reap()) make_idle(member);
  }
}

Member* take_idle() {
  if (warm.empty() && cold.empty()) reap(kDeathChecks);
  MemberList& list = warm.empty() ? cold : warm;
  if (list.empty()) return nullptr;
  Member* member = list.front()->links.previous;
  if (&list == &warm) --warm_count;
  list.remove(*member);
  return member;
}

Member* take_member() {
  const os::Hold hold(registry_lock);
  Member* member = take_idle();
  if (member == nullptr) {
    member = meta_heap::create<Member>();
    if (member == nullptr) return nullptr;
    Retention::set_heap_count(++member_count);
  }
  member->life.begin();
  attached.push_back(*member);
  return member;
}

}  // namespace

void start() {
  has_exit_key = pthread_key_create(&exit_key, detach) == 0;
  site::set_route_watcher(forget_route);
}

ThreadHeap* attach() {
  Member* member = take_member();
  if (member == nullptr) return nullptr;
  this_thread.own = &member->heap;
  // This may allocate. If it fails, or comes too late to have effect, reap() finds the heap.
  if (has_exit_key) pthread_setspecific(exit_key, member);
  return &member->heap;
}

void tick() {
  const uint64_t now = os::coarse_milliseconds();
  if (now < period_end || !registry_lock.try_lock()) return;
  if (now >= period_end) {
    period_end = now + kPeriodMilliseconds;
    reap(kDeathChecks);
    for_each_member([](Member& member) { member.heap.end_period(); });
  }
  registry_lock.unlock();
}

bool trim() {
  if (kDebug) validate();
  const os::Hold hold(registry_lock);
  reap(member_count);
  bool has_returned = false;
  for_each_in(attached, [&](Member& member) {
    has_returned |= member.heap.trim(&member.heap == this_thread.own);
  });
  for_each_in(cold, [&](Member& member) { has_returned |= member.heap.trim(true); });
  while (!warm.empty()) has_returned |= cool_oldest();
  return has_returned;
}

void for_each_heap(Callback<void(ThreadHeap&)> visit) {
  const os::Hold hold(registry_lock);
  for_each_member([visit](Member& member) { visit(member.heap); });
}

size_t hot_bytes() {
  size_t total = 0;
  for_each_heap([&](ThreadHeap& heap) { total += heap.hot_bytes(); });
  return total;
}

void lock_all() {
  // A heap that was made from here on would not be locked.
  own_heap();
  registry_lock.lock_for_fork();
  for_each_member([](Member& member) { member.heap.lock().lock_for_fork(); });
  central::lock().lock_for_fork();
  meta_heap::lock().lock_for_fork();
}

void unlock_all() {
  meta_heap::lock().unlock_after_fork();
  central::lock().unlock_after_fork();
  for_each_member([](Member& member) { member.heap.lock().unlock_after_fork(); });
  registry_lock.unlock_after_fork();
}

// The vanished threads were at most in a fast path, and every step of those leaves a valid heap.
void unlock_all_in_child() {
  for (size_t left = member_count; left > 0 && !attached.empty(); --left) {
    Member& member = *attached.front();
    attached.rotate();
    if (&member.heap != this_thread.own) make_idle(member);
  }
  // The kernel does not carry robust mutexes across a fork.
  if (!attached.empty()) attached.front()->life.begin();
  unlock_all();
}

}  // namespace threads
}  // namespace cling::heap
