// Which loaded module holds an address. Each C library answers in a folder of its own.
//
// dl_iterate_phdr is no answer on glibc: it takes the loader's lock, which a thread that waits for
// the caller may hold, and which stays held in the child of a fork.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <span>

#include "os/extent.h"
#include "os/libc.h"

namespace cling::site {

struct UnwindIndex;

struct Loaded {
  bool is_program() const;
  // Empty for the program.
  const char* path() const { return is_program() || map->l_name == nullptr ? "" : map->l_name; }
  // Empty if they cannot be read.
  std::span<const os::Segment> segments() const;

  const link_map* map;
  // It may be just one segment of a module with holes.
  Extent addresses;
  // Its .eh_frame_hdr section, or null.
  const void* unwind_index;
  // Where to keep an index of our making, in place of that. Null if the module can be unloaded.
  std::atomic<const UnwindIndex*>* made_index = nullptr;
};

// The answer holds for as long as the module stays loaded. Any lock may be held but the
// meta-heap's.
std::optional<Loaded> find_loaded(uintptr_t address);

// The first module of the loader's list. A static program has one of our making.
const link_map& program_map();

// The loader may be changing it.
inline const link_map* next_link_map(const link_map& map) {
  return std::atomic_ref(const_cast<link_map&>(map).l_next);
}

// glibc's loader frees a module's link_map whenever it unloads the module, even where no dlclose is
// involved. The watcher makes sure that note_release() sees that free, and returns false if the
// link_map is not a heap object.
using LinkMapWatcher = bool (*)(const void* link_map);

// For the start of the runtime, when there is one thread. Without it, a look-up starts itself and
// knows only the modules that are loaded then.
void start_finding_modules(LinkMapWatcher watcher);
// False if the module is there for good.
bool watch_link_map(const link_map& map);

// The rest is what a C library's folder defines.
namespace loader {

// These two are not for static programs.
void start();
std::optional<Loaded> find(uintptr_t address);

// The program is about to free this, which is likely to be a link_map.
void note_release(const void* pointer);
// The process's malloc has proved to be another, so no free of the loader's will be seen.
void lose_sight_of_frees();

// The lock comes just before the meta-heap's.
void lock_for_fork();
void unlock_after_fork();

// For those folders: a module by its segments.
Loaded describe(const link_map& map, std::span<const os::Segment> segments);

}  // namespace loader
}  // namespace cling::site
