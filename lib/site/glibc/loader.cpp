// From glibc 2.35, _dl_find_object answers without a lock. Before, site/glibc/link_maps.h does.

#include <array>

#include "os/sealed.h"
#include "site/glibc/link_maps.h"
#include "site/loaded.h"
#include "support/dynamic_symbols.h"

namespace cling::site::loader {
namespace {

// struct dl_find_object, which older headers lack.
struct Found {
  uint64_t flags;
  Extent addresses;
  const link_map* map;
  const void* unwind_index;
  std::array<uint64_t, 7> reserved;
};

using FindObject = int(uintptr_t address, Found* result);

// Written once, while there is one thread. To import it would tie the library to its version.
CLING_SEALED constinit FindObject* find_object = nullptr;

}  // namespace

void start() {
  find_object = pointer_to<FindObject>(find_in_libc("_dl_find_object"));
  if (find_object == nullptr) link_maps::start();
}

std::optional<Loaded> find(uintptr_t address) {
  if (find_object == nullptr) return link_maps::find(address);
  Found found;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  if (find_object(address, &found) != 0) return std::nullopt;
  return Loaded{found.map, found.addresses, found.unwind_index};
}

void note_release(const void* pointer) { link_maps::note_release(pointer); }
void lose_sight_of_frees() { link_maps::forget_others(); }
void lock_for_fork() { link_maps::lock().lock_for_fork(); }
void unlock_after_fork() { link_maps::lock().unlock_after_fork(); }

}  // namespace cling::site::loader
