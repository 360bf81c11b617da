#include "modes/detect/overrun.h"

#include "modes/detect/own_pages.h"
#include "os/pages.h"

namespace cling::detect {
namespace {

using guard::Tracked;

// A loop that runs on meets a guard this close to its edge. It is also the widest vector.
constexpr size_t kEdge = 64;
// How many pages without an object such a loop is taken to have crossed.
constexpr size_t kFarthestPages = 16;

size_t distance(const Tracked& object, uintptr_t address) {
  return address < object.address ? object.address - address : address - object.bytes().end;
}

// String functions read the whole vectors that an object touches.
bool is_use_of(const Tracked& object, const Access& access) {
  const Extent bytes = Extent::at(object.address, std::max<size_t>(object.size, 1));
  return (access.is_write ? bytes : bytes.outer(kEdge)).contains(access.address);
}

std::optional<Tracked> find_across_edge(const guard::Tracker& objects, Aliases& aliases,
                                        const Access& access) {
  const size_t page = os::page_size();
  const size_t offset = access.address % page;
  if (offset >= kEdge && offset < page - kEdge) return std::nullopt;
  const bool is_upward = offset < kEdge;
  uintptr_t behind = is_upward ? access.address - kEdge : access.address + kEdge;
  if (const auto culprit = access.is_write ? aliases.find_overrun(behind, is_upward) : std::nullopt)
    return culprit;
  // Only a view can be read where it has no object.
  for (size_t left = aliases.holds(behind) ? kFarthestPages : 1; left != 0; --left) {
    if (const std::optional<Tracked> near = objects.find_tracked(behind))
      return near->life == Life::kLive ? near : std::nullopt;
    behind = is_upward ? behind - page : behind + page;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Tracked> find_overrun(const guard::Tracker& objects, Aliases& aliases,
                                    const Access& access, const std::optional<Tracked>& holder) {
  // The heap's addresses end with guards of their own, so even an address that is not the heap's
  // counts if an object is next to it.
  if (!holder) return find_across_edge(objects, aliases, access);
  if (holder->life != Life::kLive)
    return is_use_of(*holder, access) ? std::nullopt : find_across_edge(objects, aliases, access);
  const size_t page = os::page_size();
  if (!OwnPages::is_fence(Extent::at(align_down(access.address, page), page))) return std::nullopt;
  // The far side of a fence is nearer to the next slot's object.
  const bool is_near = distance(*holder, access.address) < page - kEdge;
  const std::optional<Tracked> other =
      is_near ? std::nullopt : find_across_edge(objects, aliases, access);
  return other ? other : holder;
}

}  // namespace cling::detect
