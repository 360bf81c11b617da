#include "os/thread_records.h"

#include <algorithm>
#include <new>

#include "os/guard_regions.h"
#include "os/pages.h"
#include "os/signal_stack.h"
#include "os/threads.h"

namespace cling::os {
namespace {

// In place of a thread's ID.
constexpr int kFree = 0;
constexpr int kReserved = -1;
constexpr int kLeftInParent = -2;

constexpr size_t kFewestAdded = 4;
// Without guard regions, each guard costs two mappings.
constexpr size_t kMostClosedGuards = 1024;

constinit std::atomic<ThreadRecord*> newest = nullptr;
constinit std::atomic<size_t> closed_guards = 0;
// Written at start-up, and in the child of a fork.
constinit int process = 0;
constinit uintptr_t first_thread = 0;
constinit thread_local std::atomic<bool> has_tried = false;

}  // namespace

constinit thread_local ThreadRecord* own_record = nullptr;

ThreadRecord* ThreadRecord::first() {
  return are_records_of_this_process() ? newest.load() : nullptr;
}

ThreadRecord* ThreadRecord::take_free() {
  for (ThreadRecord* record = newest; record != nullptr; record = record->next_) {
    Owner owner = record->owner_;
    if (owner.id == kFree &&
        record->owner_.compare_exchange_strong(owner, {kReserved, owner.serial + 1}))
      return record;
  }
  return nullptr;
}

// One mapping has the records, and then a guard and a stack for each.
void ThreadRecord::add(size_t count) {
  const size_t head = align_up(count * sizeof(ThreadRecord), page_size());
  const size_t stride = page_size() + kSignalStackSize;
  const Extent area = os::reserve(head + count * stride);
  if (area.empty()) return;
  if (!open(area)) return cancel_reservation(area);
  forbid_huge_pages(area);
  auto* records = new (pointer_to(area.begin)) ThreadRecord[count]{};
  for (size_t index = 0; index < count; ++index) {
    const Extent guard = Extent::at(area.begin + head + index * stride, page_size());
    if (!install_guard_region(guard) && closed_guards++ < kMostClosedGuards)
      static_cast<void>(close(guard));
    records[index].signal_stack_ = Extent::at(guard.end, kSignalStackSize);
    records[index].next_ = &records[index + 1];
  }
  ThreadRecord*& older = records[count - 1].next_;
  older = newest;
  while (!newest.compare_exchange_weak(older, records)) continue;
}

// A quarter are free after each search for threads that have gone, so its cost is constant for each
// thread that starts.
ThreadRecord* ThreadRecord::reserve() {
  if (!are_records_of_this_process()) return nullptr;
  if (ThreadRecord* record = take_free()) return record;
  size_t total = 0;
  size_t released = 0;
  for (ThreadRecord* record = newest; record != nullptr; record = record->next_, ++total) {
    const Owner owner = record->owner_;
    if (owner.id != kLeftInParent && (owner.id <= 0 || thread_exists(process, owner.id))) continue;
    record->release(owner);
    ++released;
  }
  ThreadRecord* record = released > total / 4 ? take_free() : nullptr;
  if (record != nullptr) return record;
  add(std::max(total / 4, kFewestAdded));
  return take_free();
}

void ThreadRecord::adopt() {
  // From here on, no signal handler makes another.
  has_tried = true;
  if (own_record != nullptr) return release(owner_);
  const int id = thread_id();
  for (ThreadRecord* record = newest; record != nullptr; record = record->next_)
    if (const Owner owner = record->owner_; owner.id == id) record->release(owner);
  identity_ = thread_identity();
  stack_ = thread_identity() == first_thread ? Extent{} : stack_of_later_thread();
  own_record = this;
  owner_ = {id, owner().serial};
  provide_signal_stack();
}

void ThreadRecord::release(Owner former) {
  if (!owner_.compare_exchange_strong(former, {kReserved, former.serial})) return;
  discard(signal_stack_);
  parking = 0;
  is_summoned = false;
  argument = nullptr;
  owner_ = {kFree, former.serial};
}

void start_keeping_records() {
  process = process_id();
  first_thread = thread_identity();
}

bool are_records_of_this_process() { return process != 0 && process == process_id(); }

void keep_only_own_record() {
  if (process == 0) return;
  process = process_id();
  for (ThreadRecord* record = newest; record != nullptr; record = record->next_) {
    const ThreadRecord::Owner owner = record->owner_;
    if (owner.id != kFree)
      record->owner_ = {record == own_record ? thread_id() : kLeftInParent, owner.serial};
  }
}

bool make_own_record() {
  if (process == 0 || has_tried || is_borrowing_thread() || has_tried.exchange(true)) return false;
  ThreadRecord* record = ThreadRecord::reserve();
  if (record != nullptr) record->adopt();
  return record != nullptr;
}

}  // namespace cling::os
