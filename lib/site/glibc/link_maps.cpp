#include "site/glibc/link_maps.h"

#include <array>
#include <atomic>

#include "os/process.h"
#include "os/sealed.h"
#include "site/link_map_filter.h"
#include "support/dynamic_symbols.h"
#include "support/growing_array.h"
#include "support/text.h"

extern "C" [[gnu::visibility("hidden")]] const ElfW(Ehdr) __ehdr_start;  // NOLINT

namespace cling::site::link_maps {
namespace {

constexpr size_t kMostModules = size_t{1} << 20;

struct Entry {
  const link_map* map;
  Extent addresses;
  // Read from the module when it is first found.
  std::optional<const void*> unwind_index;
};

constinit os::Lock list_lock;
// A signal handler may come to report a fault while its thread holds the lock.
constinit thread_local bool is_holding = false;

// Where a link_map keeps its module's addresses, in a part that is not public. Written at the
// start.
CLING_SEALED constinit size_t addresses_offset = 0;
// In the loader's order. The first ones never change, and are read without the lock.
constinit GrowingArray<Entry, kMostModules, 16> entries;
CLING_SEALED constinit size_t permanent_count = 0;
constinit size_t count = 0;
constinit std::atomic<bool> sees_frees = true;

class [[nodiscard]] Holding {
 public:
  Holding() {
    is_holding = true;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    list_lock.lock();
  }
  ~Holding() {
    list_lock.unlock();
    std::atomic_signal_fence(std::memory_order_seq_cst);
    is_holding = false;
  }
  Holding(const Holding&) = delete;
  Holding& operator=(const Holding&) = delete;
};

Extent addresses_of(const link_map& map) {
  return *pointer_to<const Extent>(address_of(&map) + addresses_offset);
}

// Our own link_map shows the place: it has our header's address, and then one past our variables.
void find_addresses_offset() {
  constexpr size_t kSizeOfLinkMap = 1024;
  for (const link_map* map = &program_map(); map != nullptr; map = map->l_next) {
    if (!is_own_module(*map)) continue;
    for (addresses_offset = sizeof *map; addresses_offset < kSizeOfLinkMap;
         addresses_offset += sizeof(uintptr_t)) {
      const Extent found = addresses_of(*map);
      if (found.begin == address_of(&__ehdr_start) && found.contains(address_of(&count))) return;
    }
    Text() << "cling: this glibc has no _dl_find_object, and its link_map is of an unknown form\n";
    os::exit(1);
  }
  // After dlmopen we are on another list.
  addresses_offset = 0;
}

Loaded complete(Entry& entry) {
  Loaded module{entry.map, entry.addresses, nullptr};
  if (!entry.unwind_index)
    entry.unwind_index = loader::describe(*entry.map, module.segments()).unwind_index;
  module.unwind_index = *entry.unwind_index;
  return module;
}

// Under the lock. The last entry's link_map cannot be freed meanwhile. The next one can, until it
// is watched; but the loader unlinks it first, so it is safe if it is still linked after that.
bool add_next() {
  const link_map& last = *entries[count - 1].map;
  while (const link_map* next = next_link_map(last)) {
    if (count == kMostModules || entries.make(count) == nullptr || !link_map_filter::add(next))
      break;
    const bool is_watched = watch_link_map(*next);
    const bool is_linked = next_link_map(last) == next;
    if (is_watched && is_linked) {
      entries[count++] = {next, addresses_of(*next), std::nullopt};
      return true;
    }
    link_map_filter::remove(next);
    if (is_linked) break;
  }
  return false;
}

// Under the lock, once the entries before this one have passed. The loader has no barrier between
// unlinking a link_map and freeing it, so add_next() and that free can miss each other. The entry
// is then found out here, and goes with those after it.
bool has_entry(size_t index) {
  if (index < count) {
    const Entry& entry = entries[index];
    if (next_link_map(*entries[index - 1].map) == entry.map &&
        addresses_of(*entry.map) == entry.addresses)
      return true;
  }
  while (count > index) link_map_filter::remove(entries[--count].map);
  return add_next();
}

bool is_program_or_ours(const Entry& entry) {
  return entry.map == &program_map() || is_own_module(*entry.map);
}

}  // namespace

void start() {
  find_addresses_offset();
  for (const link_map* map = &program_map(); map != nullptr; map = map->l_next) {
    if (addresses_offset == 0 || entries.make(count) == nullptr) break;
    entries[count] = {map, addresses_of(*map), std::nullopt};
    complete(entries[count++]);
  }
  permanent_count = count;
}

std::optional<Loaded> find(uintptr_t address) {
  for (size_t index = 0; index < permanent_count; ++index)
    if (entries[index].addresses.contains(address)) return complete(entries[index]);
  if (is_holding || !sees_frees || permanent_count == 0) return std::nullopt;

  const Holding holding;
  for (size_t index = permanent_count; has_entry(index); ++index)
    if (entries[index].addresses.contains(address)) return complete(entries[index]);
  return std::nullopt;
}

void note_release(const void* pointer) {
  if (permanent_count == 0) return;
  const Holding holding;
  size_t index = permanent_count;
  while (index < count && entries[index].map != pointer) ++index;
  if (index == count) return;
  link_map_filter::remove(pointer);
  for (--count; index < count; ++index) entries[index] = entries[index + 1];
}

void forget_others() {
  sees_frees = false;
  for (size_t index = 0; index < permanent_count; ++index)
    if (!is_program_or_ours(entries[index])) entries[index].addresses.end = 0;
}

os::Lock& lock() { return list_lock; }

}  // namespace cling::site::link_maps
