#pragma once

#include <cstddef>
#include <cstdint>

#include "os/extent.h"
#include "scan/filter.h"
#include "support/callback.h"

namespace cling::scan {

// The freed memory that a scan is about. A scan condemns some of it, marks what is still pointed
// to, and sweeps the rest back into use. Only the marking stops the other threads. The rest runs on
// the caller's stack, with its signals as they were.
//
// Keep addresses of condemned memory in the meta-heap: a global variable is a root like any other.
class Target {
 public:
  struct Swept {
    size_t reclaimed_bytes = 0;
    // Condemned, and not reclaimed.
    size_t pinned_bytes = 0;
  };

  // Whether mark() and for_each_live_part() may also run in several threads at once, and beside the
  // program. All such scans of a process are of one target.
  virtual bool is_concurrent() { return false; }
  // True after a condemn() or a sweep() that has done only a part, and is to be called again.
  virtual bool has_more() { return false; }

  // Resets `filter` and adds all that the sweep may reclaim, which must be freed already. What the
  // program frees from here on waits for the next scan. False if there is nothing to look for.
  virtual bool condemn(Filter& filter) = 0;

  // These five run while the threads are stopped, wherever they were: no lock, no allocation.

  // Some root holds `address`. It need not be condemned, nor even in the heap.
  virtual void mark(uintptr_t address) = 0;
  // Every used page of the program's private and anonymous mappings is a root, the heap's included.
  // This narrows a run of such pages to the parts that may hold live data. It may visit more.
  virtual void for_each_live_part(Extent pages, Callback<void(Extent)> visit) { visit(pages); }
  // Pages to leave out altogether. It is also called just before the stop, to count them.
  virtual void for_each_excluded(Callback<void(Extent)> /*visit*/) {}
  // Further roots, which a load must be able to read.
  virtual void for_each_extra_root(Callback<void(Extent)> /*visit*/) {}
  // Runs once every root has been read.
  virtual void after_roots() {}

  // Follows every condemn() that returned true. Unless the marks are `complete`, it reclaims
  // nothing.
  virtual Swept sweep(bool complete) = 0;

 protected:
  ~Target() = default;
};

// Makes a Target, for one scan, of an object that has its functions. Those with a default are
// optional, and count only if they are public. An object that lasts does not derive from Target:
// its vtable pointer would be writable.
template <class T>
class TargetOf final : public Target {
 public:
  explicit TargetOf(T& object) : object_(object) {}

  bool is_concurrent() override {
    return requires { T::kIsConcurrent; };
  }
  bool has_more() override {
    if constexpr (requires { &T::has_more; }) return object_.has_more();
    return false;
  }
  bool condemn(Filter& filter) override { return object_.condemn(filter); }
  void mark(uintptr_t address) override { object_.mark(address); }
  void for_each_live_part(Extent pages, Callback<void(Extent)> visit) override {
    if constexpr (requires { &T::for_each_live_part; })
      object_.for_each_live_part(pages, visit);
    else
      visit(pages);
  }
  void for_each_excluded([[maybe_unused]] Callback<void(Extent)> visit) override {
    if constexpr (requires { &T::for_each_excluded; }) object_.for_each_excluded(visit);
  }
  void for_each_extra_root([[maybe_unused]] Callback<void(Extent)> visit) override {
    if constexpr (requires { &T::for_each_extra_root; }) object_.for_each_extra_root(visit);
  }
  Swept sweep(bool complete) override { return object_.sweep(complete); }

 private:
  T& object_;
};

}  // namespace cling::scan
