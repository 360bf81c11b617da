#include "site/modules.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <string_view>

#include "os/pages.h"
#include "site/link_map_filter.h"
#include "support/hash.h"
#include "support/layout.h"
#include "support/lazy.h"
#include "support/meta_heap.h"
#include "support/moved.h"

namespace cling::site {
namespace {

using os::Segment;

struct LoadedModule {
  const link_map* map;
  Extent addresses;
  uint32_t number;
  LoadedModule* next;
};

// All are written under the site lock.
struct State {
  ModuleArray modules;
  std::atomic<uint32_t> last_number = 0;
  // Those that can be unloaded, in chains by a hash of the link_map.
  Lazy<std::array<LoadedModule*, 1024>> loaded;
  // The others.
  LoadedModule* lasting = nullptr;
  LoadedModule* spare = nullptr;
};
CLING_MOVED constinit Moved<State> state;
constinit std::atomic<bool> has_seen_go = false;

// Null until there is a module that can be unloaded.
LoadedModule** chain_of(const void* map) {
  auto* chains = state->loaded.find();
  return chains == nullptr ? nullptr : &(*chains)[hash_step(0, address_of(map)) >> 54];
}

// Empty if the segment cannot be read.
std::span<const std::byte> contents(const Segment& segment, uintptr_t bias) {
  const Extent extent = Extent::at(bias + segment.p_vaddr, segment.p_filesz);
  // Notes mostly share a page with the header that has just been read.
  const auto is_by_header = [&](uintptr_t at) {
    return (at ^ address_of(&segment)) < os::kSmallestPageSize;
  };
  for (uintptr_t at = extent.begin; at < extent.end; at = align_up(at + 1, os::page_size()))
    if (!is_by_header(at) && !os::is_readable(at)) return {};
  return {pointer_to<const std::byte>(extent.begin), extent.size()};
}

// The value of a note, or nothing. `owner` includes the NULs that the note's name has.
std::span<const std::byte> find_note(std::span<const Segment> segments, uintptr_t bias,
                                     std::string_view owner, uint32_t type) {
  for (const Segment& segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    const size_t alignment = segment.p_align == 8 ? 8 : 4;
    std::span<const std::byte> notes = contents(segment, bias);
    while (notes.size() >= sizeof(ElfW(Nhdr))) {
      const auto& note = *reinterpret_cast<const ElfW(Nhdr)*>(notes.data());
      const size_t value = align_up(sizeof note + note.n_namesz, alignment);
      if (value + note.n_descsz > notes.size()) break;
      if (note.n_type == type &&
          std::string_view(reinterpret_cast<const char*>(&note + 1), note.n_namesz) == owner)
        return notes.subspan(value, note.n_descsz);
      notes = notes.subspan(std::min(notes.size(), align_up(value + note.n_descsz, alignment)));
    }
  }
  return {};
}

std::span<const std::byte> find_build_id(std::span<const Segment> segments, uintptr_t bias) {
  return find_note(segments, bias, {ELF_NOTE_GNU, sizeof ELF_NOTE_GNU}, NT_GNU_BUILD_ID);
}

bool has_go_code(std::span<const Segment> segments, uintptr_t bias) {
  constexpr uint32_t kGoBuildId = 4;
  return !find_note(segments, bias, {"Go\0\0", 4}, kGoBuildId).empty();
}

// Zero if some of the code cannot be read.
uint64_t hash_code(std::span<const Segment> segments, uintptr_t bias) {
  uint64_t hash = 0;
  for (const Segment& segment : segments) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    const std::span<const std::byte> code = contents(segment, bias);
    if (code.empty()) return 0;
    hash = hash_bytes(code, hash + 1);
  }
  return hash;
}

bool is_same_code(const Module& first, const Module& second) {
  if (!first.build_id.empty()) return std::ranges::equal(first.build_id, second.build_id);
  return first.code_hash != 0 && first.code_hash == second.code_hash;
}

// Zero on failure.
uint32_t number_for(const Loaded& object, bool may_be_unloaded) {
  const link_map& map = *object.map;
  const std::span<const Segment> segments = object.segments();
  Module module{"", find_build_id(segments, map.l_addr), 0, map.l_addr};
  if (has_go_code(segments, map.l_addr)) has_seen_go = true;
  if (may_be_unloaded) {
    if (module.build_id.empty()) module.code_hash = hash_code(segments, map.l_addr);
    for (uint32_t number = 1; number <= state->last_number; ++number)
      if (is_same_code(module, state->modules[number])) return number;
  }

  // Past the limit, modules share the last number, and so the pools of calls at equal offsets.
  if (state->last_number == kModuleLimit - 1) return state->last_number;
  const uint32_t number = state->last_number + 1;
  Module* entry = state->modules.make(number);
  auto* build_id = meta_heap::create_zeroed_array<std::byte>(module.build_id.size());
  module.path = meta_heap::copy_string(object.path());
  if (entry == nullptr || build_id == nullptr || module.path == nullptr) return 0;
  module.build_id = {build_id, std::ranges::copy(module.build_id, build_id).out};
  *entry = module;
  state->last_number = number;
  return number;
}

LoadedModule* find_in(LoadedModule* module, const link_map* map) {
  while (module != nullptr && module->map != map) module = module->next;
  return module;
}

LoadedModule* find_or_add_loaded(const Loaded& object) {
  const link_map* map = object.map;
  if (LoadedModule* module = find_in(state->lasting, map)) return module;
  if (LoadedModule** chain = chain_of(map))
    if (LoadedModule* module = find_in(*chain, map)) return module;

  const bool may_be_unloaded = watch_link_map(*map);
  if (may_be_unloaded && state->loaded.make() == nullptr) return nullptr;
  LoadedModule*& head = may_be_unloaded ? *chain_of(map) : state->lasting;
  if (state->spare == nullptr) state->spare = meta_heap::create<LoadedModule>();
  const uint32_t number = state->spare == nullptr ? 0 : number_for(object, may_be_unloaded);
  if (number == 0 || (may_be_unloaded && !link_map_filter::add(map))) return nullptr;
  LoadedModule* module = std::exchange(state->spare, state->spare->next);
  *module = {map, {}, number, head};
  head = module;
  return module;
}

}  // namespace

uint32_t module_count() { return state->last_number; }

const Module& module_of(uint32_t number) { return state->modules[number]; }

void publish_modules() {
  layout.modules = &state->modules;
  layout.module_count = &state->last_number;
}

std::span<const std::byte> build_id_of(const Loaded& module) {
  return find_build_id(module.segments(), module.map->l_addr);
}

bool is_in_module(uintptr_t address) { return find_loaded(address).has_value(); }

bool are_in_one_module(uintptr_t first, uintptr_t second) {
  const std::optional<Loaded> one = find_loaded(first);
  const std::optional<Loaded> other = one ? find_loaded(second) : std::nullopt;
  return other && one->map == other->map;
}

bool is_in_go_module(uintptr_t address) {
  const std::optional<Loaded> module = has_seen_go ? find_loaded(address) : std::nullopt;
  return module && has_go_code(module->segments(), module->map->l_addr);
}

std::optional<Location> locate(uintptr_t address) {
  const std::optional<Loaded> object = find_loaded(address);
  if (!object) return Location{address, 0};
  LoadedModule* module = find_or_add_loaded(*object);
  if (module == nullptr) return std::nullopt;

  // The loader reports a module with holes one segment at a time.
  const Extent segment = object->addresses;
  Extent& known = module->addresses;
  known = known.empty()
              ? segment
              : Extent{std::min(known.begin, segment.begin), std::max(known.end, segment.end)};
  return Location{address - object->map->l_addr, module->number};
}

Extent remove_loaded_module(const void* link_map) {
  if (state->loaded.find() == nullptr) return {};
  LoadedModule** link = chain_of(link_map);
  while (*link != nullptr && (*link)->map != link_map) link = &(*link)->next;
  LoadedModule* module = *link;
  if (module == nullptr) return {};
  *link = module->next;
  link_map_filter::remove(link_map);
  module->next = std::exchange(state->spare, module);
  return module->addresses;
}

}  // namespace cling::site
