#include "os/parking.h"

#include <bit>
#include <cstring>

#include "os/threads.h"

namespace cling::os {
namespace {

// ThreadRecord::parking has the address of a Parked or zero, and these.
constexpr uintptr_t kHeld = 1;
// A held thread wants to unpark. let_go() does that for it, or else each next stop could hold it
// again before it has had a turn.
constexpr uintptr_t kLeaving = 2;

constinit thread_local std::atomic<bool> is_cancelled = false;

const Parked* parked_in(uintptr_t state) {
  return pointer_to<const Parked>(state & ~(kHeld | kLeaving));
}

void wait_while_set(const ThreadRecord& record, uintptr_t flag) {
  for (uint32_t round = stop_round; (record.parking & flag) != 0; round = stop_round)
    wait_while(stop_round, round);
}

const Parked* unpark(ThreadRecord& record) {
  uintptr_t state = record.parking;
  while (parked_in(state) != nullptr && (state & kLeaving) == 0) {
    if (!record.parking.compare_exchange_weak(state, (state & kHeld) != 0 ? state | kLeaving : 0))
      continue;
    if ((state & kHeld) != 0) wait_while_set(record, kLeaving);
    return parked_in(state);
  }
  wait_while_set(record, kLeaving);
  return nullptr;
}

// A stop that began before the record was there may send a signal without holding it.
void sit_out_current_stop() {
  const uint32_t round = stop_round;
  while (round % 2 != 0 && stop_round == round) wait_while(stop_round, round);
}

// The registers of an old stop would pin objects for as long as the thread sleeps.
void wipe_dead_frames(ThreadRecord& record) {
  if (record.signal_stack().contains(stack_pointer())) return;
  const Extent frames{record.dead_frames.exchange(0), record.signal_stack().end};
  if (frames.begin != 0) explicit_bzero(pointer_to(frames.begin), frames.size());
}

// The variables of every thread lie at the same distance from its descriptor, as does its identity.
uintptr_t distance_to(pthread_t thread) {
  return std::bit_cast<uintptr_t>(thread) - std::bit_cast<uintptr_t>(pthread_self());
}

template <class T>
T& copy_of(pthread_t thread, T& own) {
  return *pointer_to<T>(address_of(&own) + distance_to(thread));
}

}  // namespace

constinit std::atomic<uint32_t> stop_round = 0;

ThreadRecord* enrol() {
  if (own_record == nullptr && make_own_record()) sit_out_current_stop();
  return own_record;
}

void enrol(ThreadRecord& reserved) {
  reserved.adopt();
  sit_out_current_stop();
}

void park(const Parked& parked) {
  ThreadRecord* record = own_record != nullptr || is_single_threaded() ? own_record : enrol();
  if (record == nullptr) return;
  if (record->dead_frames != 0) wipe_dead_frames(*record);
  for (uintptr_t state = 0; !record->parking.compare_exchange_strong(state, address_of(&parked));
       state = 0) {
    // The stop is waiting for the parent of a vfork, which is waiting for this child.
    if (!are_records_of_this_process()) return;
    // A handler that has no gate finds its thread parked.
    unpark(*record);
    wait_while_set(*record, kHeld);
  }
  if (is_cancelled) unpark(*record);
}

const Parked* unpark() { return own_record != nullptr ? unpark(*own_record) : nullptr; }

void unpark_for_good(pthread_t thread) {
  copy_of(thread, is_cancelled) = true;
  ThreadRecord* record = std::atomic_ref(copy_of(thread, own_record));
  // The record of a thread that has ended may be another's by now.
  if (record != nullptr && record->identity() == thread_identity() + distance_to(thread))
    unpark(*record);
}

const Parked* hold(ThreadRecord& record) { return parked_in(record.parking.fetch_or(kHeld)); }

void hold_unparked(ThreadRecord& record) { record.parking = kHeld; }

void let_go(ThreadRecord& record) {
  uintptr_t state = record.parking;
  while (!record.parking.compare_exchange_weak(state, (state & kLeaving) != 0 ? 0 : state & ~kHeld))
    continue;
}

bool is_parked(const ThreadRecord& record) { return parked_in(record.parking) != nullptr; }

}  // namespace cling::os
