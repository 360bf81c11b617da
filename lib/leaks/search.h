// One scan for leaks: which memory counts as a root, and the steps of scan::Target.
#pragma once

#include "leaks/caller.h"
#include "leaks/extents.h"
#include "leaks/objects.h"
#include "scan/target.h"

namespace cling::leaks {

// What all scans of one check have in common.
struct Setting {
  Mode& mode;
  const Caller& caller;
  // The check runs on it.
  Extent own_stack;
  // In the child of a fork, the threads that seem to have ended were cut off with their objects.
  bool trusts_ended_threads;
};

class Search final : public scan::Target {
 public:
  enum class Result : uint8_t { kDone, kNoMemory, kScanFailed };

  // See Objects::trace() for `earlier`, which must outlast run().
  Search(const Setting& setting, const Search* earlier) : setting_(setting), earlier_(earlier) {}

  Result run();

  std::span<Object> objects() const { return objects_.all(); }
  bool had_other_threads() const { return had_other_threads_; }

 private:
  bool condemn(scan::Filter& filter) override;
  void mark(uintptr_t address) override;
  void for_each_live_part(Extent pages, Callback<void(Extent)> visit) override;
  void after_roots() override;
  Swept sweep(bool /*complete*/) override { return {}; }

  // Follows the stop, whichever step comes first. False if there is no memory.
  bool is_ready();
  void for_each_own_mapping(Callback<void(Extent)> visit) const;
  void for_each_hidden(Callback<void(Extent)> visit) const;
  void visit_without_ended_stacks(Extent part, Callback<void(Extent)> visit) const;
  void mark_from_shared_files();

  const Setting& setting_;
  const Search* earlier_;
  Objects objects_;
  // No roots lie here.
  Extents hidden_;
  std::optional<bool> is_ready_;
  bool is_traced_ = false;
  bool had_other_threads_ = false;
};

}  // namespace cling::leaks
