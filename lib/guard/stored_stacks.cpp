#include "guard/stored_stacks.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "guard/hold_if_threaded.h"
#include "site/stack.h"
#include "support/hash.h"

namespace cling::guard {

constinit StoredStacks stored_stacks;

StackId StoredStacks::add_current(Site site) {
  Frames frames{};
  uint64_t hash = site.id();
  for (const uintptr_t frame : site::capture_program_stack(frames))
    hash = std::rotl(hash, 7) + frame;
  const HoldIfThreaded hold(lock_);
  return add(frames, site, static_cast<uint32_t>(hash_step(0, hash) >> 32));
}

StackId StoredStacks::add(const Frames& frames, Site site, uint32_t hash) {
  if (highest_ >= heads_.size()) grow_heads();
  if (heads_.size() == 0) return 0;
  for (StackId id = head_for(hash); id != 0; id = entries_[id].next) {
    Entry& entry = entries_[id];
    if (entry.hash != hash || entry.site != site || entry.frames != frames) continue;
    ++entry.references;
    return id;
  }
  const StackId id = take_unused();
  if (id != 0) entries_[id] = {frames, site, hash, std::exchange(head_for(hash), id), 1};
  return id;
}

StackId StoredStacks::take_unused() {
  if (unused_ != 0) return std::exchange(unused_, entries_[unused_].next);
  const StackId id = highest_ + 1;
  if (id >> kStackIdBits != 0 || entries_.make(id) == nullptr) return 0;
  return highest_ = id;
}

void StoredStacks::grow_heads() {
  constexpr size_t kFewestHeads = 1024;
  const size_t old_size = heads_.size();
  heads_.grow_to(std::max(2 * old_size, kFewestHeads));
  if (heads_.size() == old_size) return;
  std::ranges::fill(heads_.items(), 0);
  for (StackId id = 1; id <= highest_; ++id) {
    Entry& entry = entries_[id];
    if (entry.references != 0) entry.next = std::exchange(head_for(entry.hash), id);
  }
}

StackId StoredStacks::share(StackId id) {
  const HoldIfThreaded hold(lock_);
  if (id != 0) ++entries_[id].references;
  return id;
}

void StoredStacks::drop(StackId id) {
  if (id == 0) return;
  const HoldIfThreaded hold(lock_);
  Entry& entry = entries_[id];
  if (--entry.references != 0) return;
  StackId* link = &head_for(entry.hash);
  while (*link != id) link = &entries_[*link].next;
  *link = std::exchange(entry.next, std::exchange(unused_, id));
}

std::span<const uintptr_t> StoredStacks::frames(StackId id) const {
  if (id == 0) return {};
  const Frames& frames = entries_[id].frames;
  return {frames.begin(), std::ranges::find(frames, 0)};
}

}  // namespace cling::guard
