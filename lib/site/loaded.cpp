#include "site/loaded.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "os/pages.h"
#include "os/sealed.h"
#include "site/unwind_index.h"

// The linker's name for the header of the module that it makes.
extern "C" [[gnu::visibility("hidden")]] const ElfW(Ehdr) __ehdr_start;  // NOLINT

namespace cling::site {
namespace {

// These are written once, while there is one thread.
CLING_SEALED constinit bool has_started = false;
CLING_SEALED constinit LinkMapWatcher link_map_watcher = nullptr;
CLING_SEALED constinit std::span<const os::Segment> program_segments;
// Only a static program has these.
CLING_SEALED constinit link_map static_map{};
CLING_SEALED constinit Loaded static_program{};
constinit std::atomic<const UnwindIndex*> static_index = nullptr;

void describe_static_program() {
  const auto header = std::ranges::find_if(program_segments, [](const os::Segment& segment) {
    return segment.p_type == PT_LOAD && segment.p_offset == 0;
  });
  static_map.l_addr = address_of(&__ehdr_start) - header->p_vaddr;
  static_program = loader::describe(static_map, program_segments);
  static_program.made_index = &static_index;
  // Now, so that a crowd of threads does not make one each.
  unwind_index_of(static_program);
}

void start_if_needed() {
  if (has_started) [[likely]]
    return;
  has_started = true;
  program_segments = os::program_segments();
  os::is_static_program() ? describe_static_program() : loader::start();
}

}  // namespace

bool Loaded::is_program() const { return map == &program_map(); }

std::span<const os::Segment> Loaded::segments() const {
  if (is_program()) return program_segments;
  const auto* header = pointer_to<const ElfW(Ehdr)>(addresses.begin);
  if (!os::is_readable(addresses.begin) || std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
      header->e_phoff + header->e_phnum * sizeof(os::Segment) > os::page_size())
    return {};
  return {pointer_to<const os::Segment>(addresses.begin + header->e_phoff), header->e_phnum};
}

std::optional<Loaded> find_loaded(uintptr_t address) {
  start_if_needed();
  if (static_program.map == nullptr) return loader::find(address);
  return static_program.addresses.contains(address) ? std::optional(static_program) : std::nullopt;
}

const link_map& program_map() {
  return os::is_static_program() ? static_map : *os::loader_state()->r_map;
}

void start_finding_modules(LinkMapWatcher watcher) {
  link_map_watcher = watcher;
  start_if_needed();
}

bool watch_link_map(const link_map& map) {
  return link_map_watcher != nullptr && link_map_watcher(&map);
}

Loaded loader::describe(const link_map& map, std::span<const os::Segment> segments) {
  Loaded module{&map, {}, nullptr};
  // Loadable segments are in the order of their addresses.
  for (const os::Segment& segment : segments) {
    const uintptr_t start = map.l_addr + segment.p_vaddr;
    if (segment.p_type == PT_GNU_EH_FRAME) module.unwind_index = pointer_to(start);
    if (segment.p_type != PT_LOAD) continue;
    if (module.addresses.end == 0) module.addresses.begin = align_down(start, os::page_size());
    module.addresses.end = start + segment.p_memsz;
  }
  return module;
}

}  // namespace cling::site
