// Tells a free, with no lock, whether its object may be a link_map that someone keeps a pointer to.
#pragma once

namespace cling::site::link_map_filter {

// Each keeper adds a link_map once, and removes it once. False if the meta-heap is exhausted.
[[nodiscard]] bool add(const void* link_map);
void remove(const void* link_map);

// True for all that are added, and seldom for anything else.
bool may_hold(const void* pointer);

}  // namespace cling::site::link_map_filter
