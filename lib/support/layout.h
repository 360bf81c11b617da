// Where a reader outside the process finds the runtime's state: see docs/capture.md. The runtime
// only writes this record, once, at start-up.
#pragma once

#include <array>
#include <cstdint>

namespace cling {

struct Layout {
  // The first three are the same in every version.

  // Stands for all that follows, and for what it leads to: see api/layout_version.h. It is written
  // last, and is zero until then.
  uint64_t version;
  // Each option in force as NAME=VALUE with a NUL after it, and then one more NUL. May be null.
  const char* options;
  // Whether a module that was there at the start counts references.
  uint64_t has_instrumented_code;

  // Bit n stands for kAllocatorSettings[n].
  uint64_t allocator_settings;
  uint64_t page_size;
  // What site::functions_returning_first_argument() gives.
  std::array<uintptr_t, 10> copying_functions;

  // Each variable's owner fills its address in. That of a mode which is not running is null.
  const void* health;
  const void* newest_meta_mapping;
  const void* sites;
  const void* routes;
  const void* prefixes;
  const void* modules;
  const void* module_count;
  const void* block_map;
  const void* address_space;
  const void* one_time_records;
  const void* one_time_count;
  const void* stored_stacks;
  const void* aliases;
  const void* sampled_slots;
};

// A note leads to it by this name.
[[gnu::visibility("hidden")]] extern constinit Layout layout asm("cling_layout");

}  // namespace cling
