// A record and a signal stack for each thread, in the modes that stop threads. Nothing here takes a
// lock, so a signal handler may call it. A record stays with its thread until the kernel no longer
// knows that thread, because a signal can come up to its last instruction.
#pragma once

#include <atomic>
#include <cstdint>

#include "os/extent.h"
#include "os/mangled.h"
#include "os/processor.h"

namespace cling::os {

// It lies in memory that scans read.
class alignas(kCacheLineSize) ThreadRecord {
 public:
  using Routine = void* (*)(void*);

  // Tells one owner from the next, even if the kernel gives both the same ID.
  struct alignas(uint64_t) Owner {
    // Zero if the record is free, and negative if it has no thread.
    int id;
    uint32_t serial;
  };

  // Null if there is no memory. The record is the caller's until it is adopted or released.
  static ThreadRecord* reserve();
  // Gives it to the calling thread, unless that has one.
  void adopt();
  // Does nothing if the record has changed hands.
  void release(Owner former);

  // For all records, of which there are none in the child of a fork that libc did not make.
  static ThreadRecord* first();
  ThreadRecord* next() const { return next_; }

  Owner owner() const { return owner_; }
  // The owner's thread_identity().
  uintptr_t identity() const { return identity_; }
  // Empty if it is not known, as for the first thread.
  Extent stack() const { return stack_; }
  Extent signal_stack() const { return signal_stack_; }

  // See os/parking.h.
  std::atomic<uintptr_t> parking;
  // The signal stack has dead frames from here up, or this is zero. Only the owner uses it.
  std::atomic<uintptr_t> dead_frames;
  // Whether it has yet to take a signal that has asked it to help with a scan.
  std::atomic<bool> is_summoned;
  // What a new thread is to run.
  Mangled<Routine> routine;
  void* argument;

 private:
  friend void keep_only_own_record();
  static ThreadRecord* take_free();
  static void add(size_t count);

  std::atomic<Owner> owner_;
  std::atomic<uintptr_t> identity_;
  Extent stack_;
  Extent signal_stack_;
  ThreadRecord* next_;
};

// The calling thread's, or null.
extern constinit thread_local ThreadRecord* own_record;

// Called at start-up, on the first thread. No thread has a record without it.
void start_keeping_records();
// False in the child of a vfork, and of a fork that libc did not make.
bool are_records_of_this_process();
// For the child of a fork.
void keep_only_own_record();

// Tries to give the calling thread a record, once. True if this call did.
bool make_own_record();

}  // namespace cling::os
