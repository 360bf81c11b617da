// The functions of cling.h that allocate, and those that describe the runtime.

#include "cling.h"

#include <bit>
#include <cerrno>

#include "api/allocation.h"
#include "api/arguments.h"
#include "api/bypass.h"
#include "site/sites.h"
#include "support/options.h"

namespace cling {
namespace {

// Keeps the program's names apart from the compiler's, whose tags are hashes.
constexpr uint64_t kProgramNameTag = 0;

// For an ID that names no pool. Zero means that memory was exhausted.
[[gnu::cold]] void* allocate_in_none(Order order, uint32_t id) {
  if (must_bypass(order.policy.bypass())) return allocate_bypassed(order);
  if (id == 0) return fail_with(ENOMEM);
  report::fail([&](Text& out) {
    out << "pool " << id << " did not come from cling_pool_named or cling_pool_keyed";
  });
}

[[gnu::always_inline]] inline void* allocate_in(cling_pool pool, Order order) {
  order.policy = kAsOwn;
  if (pool.id == 0 || pool.id > site::sites->count()) return allocate_in_none(order, pool.id);
  return allocate(order, SiteSource::given(Site(pool.id)));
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

void* cling_pool_malloc(cling_pool pool, size_t size) { return cling::allocate_in(pool, {size}); }

void* cling_pool_calloc(cling_pool pool, size_t count, size_t size) {
  return cling::allocate_in(pool, cling::Order{cling::size_of_array(count, size)}.zeroed());
}

void* cling_pool_aligned_alloc(cling_pool pool, size_t alignment, size_t size) {
  if (!std::has_single_bit(alignment)) return cling::fail_with(EINVAL);
  return cling::allocate_in(pool, cling::Order{size}.aligned(alignment));
}

void* cling_malloc_for(const void* caller, size_t size) {
  const cling::Site site = cling::is_process_malloc()
                               ? cling::site::resolve_address(cling::address_of(caller), size)
                               : cling::Site();
  return cling::allocate_in({site.id()}, {size});
}

uint32_t cling_pool_id(const void* pointer) {
  return cling::mode().find_site(cling::address_of(pointer)).id();
}
