// What stands behind the API's slow path. A mode says which fast paths may run without it, and
// those never ask which mode it is, so the default mode pays nothing for the others.
#pragma once

#include <cstddef>
#include <optional>

#include "heap/census.h"
#include "heap/heap.h"
#include "report/bad_free.h"
#include "site/snapshot.h"

namespace cling {

using heap::Request;

// This class is the bare pool heap; a mode overrides what it changes. Modes are never destroyed.
// Their locks come before the site lock and those of the heap. None of this may change errno.
class Mode {
 public:
  // Null if memory is exhausted or the size is impossible. A size may be anything up to SIZE_MAX.
  virtual void* allocate(const Request& request);
  // Zeroed memory for a call whose site is not known yet, or null to have it learned now.
  virtual void* allocate_without_site(const site::Call& /*call*/, size_t /*alignment*/) {
    return nullptr;
  }

  // These three take any pointer but null, and report one that is not a live object.
  virtual void release(void* object);
  // The same, for a caller that has looked the pointer up in the block map.
  virtual void release_from(void* object, heap::Bucket& /*bucket*/) { release(object); }
  // Its size is what malloc_usable_size returns. After an error that the mode goes on from, it has
  // no address and no size.
  virtual report::Object inspect(const void* object, Operation operation);
  // For a size above zero. Keeps the site. Null, with the object intact, on failure.
  virtual void* reallocate(void* object, size_t size);
  // The same, made of inspect(), allocate() and release(). It gives no room, unlike heap/growth.h,
  // so that sample can keep the exact size of an object under 64 KiB.
  void* reallocate_by_moving(void* object, size_t size, size_t alignment = heap::kMinimumAlignment);
  // For a realloc of a freed object, which the process goes on from: zeroes, from the same site.
  void* replace_freed(const void* object, size_t size);

  // The object, live or not, that holds `address`. It takes no lock, and reports nothing.
  virtual std::optional<report::Object> find(uintptr_t address);
  // Its site, or none. This learns a site that was put off. find() does not, and inspect() only
  // for a realloc.
  virtual Site find_site(uintptr_t address);

  // A layer that changes an object's contents says so, for a mode that follows pointers.
  virtual void will_wipe(Extent /*bytes*/) {}
  virtual void did_copy_to(Extent /*bytes*/) {}

  // Whether the API may go straight to the pool heap, without this mode seeing the call.
  virtual bool allows_fast_allocation() const { return false; }
  virtual bool allows_fast_release() const { return false; }
  // If it has fast paths of its own, what this thread gives them. A layer closes them.
  virtual void* state_for_fast_paths() { return nullptr; }

  // Scans for pointers, and returns the bytes made reusable.
  virtual size_t collect() { return 0; }
  // Returns pages to the kernel. True if there were any.
  virtual bool trim();
  // For statistics. A mode that holds freed slots back, or has memory of its own, corrects it.
  virtual heap::Census census(heap::Effort effort) { return heap::take_census(effort); }

  // The first runs before the site and heap locks are taken, and the second after they are dropped.
  // Other fork handlers may allocate in between: see Lock::lock_for_fork().
  virtual void prepare_fork() {}
  virtual void finish_fork(bool /*is_child*/) {}
  // Runs between the two, last of all before the fork, with every lock held.
  virtual void before_fork() {}
  // Runs when the library's destructor does. Allocation goes on afterwards.
  virtual void at_exit() {}

 protected:
  ~Mode() = default;

  // Makes an attempt to allocate `size` bytes, and if that gives null, another after a scan that
  // could help.
  template <class Attempt>
  void* collect_on_failure(size_t size, size_t alignment, Attempt attempt) {
    if (size > heap::kLargestObject) return nullptr;
    if (void* object = attempt()) [[likely]]
      return object;
    if (!could_scan_serve(size, alignment)) return nullptr;
    collect();
    return attempt();
  }

  virtual bool could_scan_serve(size_t size, size_t alignment) const {
    return heap::could_reuse_serve(size, alignment);
  }
};

// Adds something to whichever mode is inside it.
class Layer : public Mode {
 public:
  constexpr explicit Layer(Mode& inner) : inner_(inner) {}

  void* allocate(const Request& request) override { return inner_.allocate(request); }
  void release(void* object) override { inner_.release(object); }
  report::Object inspect(const void* object, Operation operation) override {
    return inner_.inspect(object, operation);
  }
  void* reallocate(void* object, size_t size) override { return inner_.reallocate(object, size); }
  std::optional<report::Object> find(uintptr_t address) override { return inner_.find(address); }
  void will_wipe(Extent bytes) override { inner_.will_wipe(bytes); }
  void did_copy_to(Extent bytes) override { inner_.did_copy_to(bytes); }
  size_t collect() override { return inner_.collect(); }
  bool trim() override { return inner_.trim(); }
  heap::Census census(heap::Effort effort) override { return inner_.census(effort); }
  void prepare_fork() override { inner_.prepare_fork(); }
  void finish_fork(bool is_child) override { inner_.finish_fork(is_child); }
  void before_fork() override { inner_.before_fork(); }
  void at_exit() override { inner_.at_exit(); }

 protected:
  ~Layer() = default;

  Mode& inner() const { return inner_; }

 private:
  Mode& inner_;
};

}  // namespace cling
