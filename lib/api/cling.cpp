// The functions of cling.h that allocate, and those that describe the runtime.

#include "cling.h"

#include <bit>
#include <cerrno>

#include "api/allocation.h"
#include "site/sites.h"
#include "support/options.h"

namespace cling {
namespace {

// Keeps the program's names apart from the compiler's, whose tags are hashes.
constexpr uint64_t kProgramNameTag = 0;

void* allocate_in(cling_pool pool, size_t size, size_t alignment, bool is_zeroed) {
  if (!is_process_malloc()) return allocate_bypassed(size, alignment, is_zeroed);
  if (pool.id > site::sites.count()) {
    Text() << "cling: pool " << pool.id
           << " did not come from cling_pool_named or cling_pool_keyed\n";
    os::abort();
  }
  return allocate(destination_of(Site(pool.id), size), size, alignment, is_zeroed);
}

}  // namespace
}  // namespace cling

const char* cling_mode() {
  cling::mode();
  return cling::name_of(*cling::options.mode)
      .data();  // NOLINT(bugprone-suspicious-stringview-data-usage)
}

int cling_is_active() { return cling::is_process_malloc() ? 1 : 0; }

size_t cling_collect() { return cling::mode().collect(); }

cling_pool cling_pool_named(const char* name) {
  cling::mode();
  return {cling::site::resolve_name(cling::kProgramNameTag, name == nullptr ? "" : name).id()};
}

cling_pool cling_pool_keyed(const void* key) {
  cling::mode();
  return {cling::site::resolve_address(cling::address_of(key), cling::site::kUnknownSize).id()};
}

void* cling_pool_malloc(cling_pool pool, size_t size) {
  const cling::heap::Bin& bin = cling::fast_bin({cling::Site(pool.id), false}, size);
  if (const uint64_t slots = bin.free_slots(); slots != 0) return bin.take_slot(slots);
  return cling::allocate_in(pool, size, cling::heap::kMinimumAlignment, false);
}

void* cling_pool_calloc(cling_pool pool, size_t count, size_t size) {
  if (__builtin_mul_overflow(count, size, &size)) size = SIZE_MAX;
  return cling::allocate_in(pool, size, cling::heap::kMinimumAlignment, true);
}

void* cling_pool_aligned_alloc(cling_pool pool, size_t alignment, size_t size) {
  if (std::has_single_bit(alignment)) return cling::allocate_in(pool, size, alignment, false);
  errno = EINVAL;
  return nullptr;
}

void* cling_malloc_for(const void* caller, size_t size) {
  if (!cling::is_process_malloc()) return cling::allocate_bypassed(size);
  const cling::Site site = cling::site::resolve_address(cling::address_of(caller), size);
  return cling::allocate(cling::destination_of(site, size), size);
}

uint32_t cling_pool_id(const void* pointer) {
  const auto object = cling::mode().find(cling::address_of(pointer));
  return object ? object->site.id() : 0;
}
