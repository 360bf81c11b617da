#include "heap/threads.h"
#include "heap/block_map.h"

#include <pthread.h>

#include "heap/central.h"
#include "heap/commons.h"
#include "os/sealed.h"
#include "os/thread_life.h"
#include "site/loaded.h"
#include "site/sites.h"
#include "support/meta_heap.h"
#include "support/moved.h"

namespace cling::heap {

CLING_SEALED constinit ThreadHeap no_heap(SIZE_MAX);
constinit thread_local ThreadState this_thread;

namespace threads {
namespace {

// This many heaps without a thread keep their bins, for programs that start thread after thread.
constexpr size_t kWarmIdleHeaps = 32;
// A new thread looks at this many heaps for one whose thread has died unnoticed.
constexpr size_t kDeathChecks = 8;

struct Member {
  explicit Member(size_t number) : heap(number) {}

  ThreadHeap heap;
  os::ThreadLife life;
  Links<Member> links{};
  std::atomic<Member*> newer = nullptr;
};
using MemberList = List<Member, &Member::links>;

constinit os::Lock registry_lock;

// The registry lock guards the lists and the counts.
struct Registry {
  MemberList attached;
  // Both have the most recently used at the back. Cold heaps have given up their bins.
  MemberList warm;
  MemberList cold;
  size_t warm_count = 0;
  Member* newest = nullptr;
  // Written under that lock. A member is never removed, so any thread may follow these.
  std::atomic<size_t> member_count = 0;
  std::atomic<Member*> oldest = nullptr;
  // Any thread moves this.
  std::atomic<Member*> hand = nullptr;
};
CLING_MOVED constinit Moved<Registry> registry;

CLING_SEALED constinit pthread_key_t exit_key = 0;
CLING_SEALED constinit bool has_exit_key = false;

void make_idle(Member& member) {
  member.heap.set_has_thread(false);
  registry->attached.remove(member);
  registry->warm.push_back(member);
  ++registry->warm_count;
}

// Under the lock, which it drops meanwhile.
void cool_oldest() {
  Member& member = *registry->warm.front();
  registry->warm.remove(member);
  --registry->warm_count;
  registry_lock.unlock();
  member.heap.give_up_bins();
  registry_lock.lock();
  registry->cold.push_back(member);
}

void detach(void* value) {
  Member& member = *static_cast<Member*>(value);
  this_thread = {.until_sample = this_thread.until_sample};
  const os::Hold hold(registry_lock);
  member.life.end();
  make_idle(member);
  if (registry->warm_count > kWarmIdleHeaps) cool_oldest();
}

void reap(size_t checks) {
  for (; checks > 0 && !registry->attached.empty(); --checks) {
    Member& member = *registry->attached.front();
    registry->attached.rotate();
    if (member.life.reap()) make_idle(member);
  }
}

Member* take_idle() {
  if (registry->warm.empty() && registry->cold.empty()) reap(kDeathChecks);
  MemberList& list = registry->warm.empty() ? registry->cold : registry->warm;
  if (list.empty()) return nullptr;
  Member* member = list.front()->links.previous;
  if (&list == &registry->warm) --registry->warm_count;
  list.remove(*member);
  return member;
}

Member* take_member() {
  const os::Hold hold(registry_lock);
  Member* member = take_idle();
  if (member == nullptr) {
    member = meta_heap::create<Member>(registry->member_count.load());
    if (member == nullptr) return nullptr;
    (registry->newest == nullptr ? registry->oldest : registry->newest->newer) = member;
    registry->newest = member;
    ++registry->member_count;
  }
  member->heap.set_has_thread(true);
  member->life.begin();
  registry->attached.push_back(*member);
  return member;
}

}  // namespace

void start() {
  block_map.start();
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

void end_period() {
  for_each_heap([](ThreadHeap& heap) { heap.settle(); });
  if (!registry_lock.try_lock()) return;
  reap(kDeathChecks);
  if (!registry->warm.empty()) cool_oldest();
  registry_lock.unlock();
}

void cool_all() {
  const os::Hold hold(registry_lock);
  reap(registry->member_count);
  for (size_t left = registry->warm_count; left > 0 && !registry->warm.empty(); --left)
    cool_oldest();
}

size_t heap_count() { return registry->member_count; }

void for_each_heap(Callback<void(ThreadHeap&)> visit) {
  for (Member* member = registry->oldest; member != nullptr; member = member->newer)
    visit(member->heap);
}

void visit_oldest_heaps(size_t count, Callback<bool(ThreadHeap&)> visit) {
  for (Member* member = registry->oldest; member != nullptr && count > 0 && visit(member->heap);
       --count)
    member = member->newer;
}

void visit_next_heaps(size_t count, Callback<bool(ThreadHeap&)> visit) {
  Member* member = registry->hand;
  for (count = std::min(count, registry->member_count.load()); count > 0; --count) {
    if (member == nullptr) member = registry->oldest;
    if (!visit(member->heap)) break;
    member = member->newer;
  }
  registry->hand = member;
}

void lock_all() {
  // A heap that was made from here on would not be locked.
  own_heap();
  registry_lock.lock_for_fork();
  for_each_heap([](ThreadHeap& heap) { heap.lock().lock_for_fork(); });
  commons::for_each_lock([](os::Lock& lock) { lock.lock_for_fork(); });
  central::lock().lock_for_fork();
  site::loader::lock_for_fork();
  meta_heap::lock().lock_for_fork();
}

void unlock_all() {
  meta_heap::lock().unlock_after_fork();
  site::loader::unlock_after_fork();
  central::lock().unlock_after_fork();
  commons::for_each_lock([](os::Lock& lock) { lock.unlock_after_fork(); });
  for_each_heap([](ThreadHeap& heap) { heap.lock().unlock_after_fork(); });
  registry_lock.unlock_after_fork();
}

// The vanished threads were at most in a fast path, and every step of those leaves a valid heap.
void unlock_all_in_child() {
  for (size_t left = registry->member_count; left > 0 && !registry->attached.empty(); --left) {
    Member& member = *registry->attached.front();
    registry->attached.rotate();
    if (&member.heap != this_thread.own) make_idle(member);
  }
  // The kernel does not carry robust mutexes across a fork.
  if (!registry->attached.empty()) registry->attached.front()->life.begin();
  unlock_all();
}

}  // namespace threads
}  // namespace cling::heap
