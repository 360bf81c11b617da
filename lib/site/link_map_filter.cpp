#include "site/link_map_filter.h"

#include <array>
#include <atomic>
#include <cstdint>

#include "os/processor.h"
#include "support/hash.h"
#include "support/lazy.h"
#include "support/moved.h"

namespace cling::site::link_map_filter {
namespace {

// A cell has the sum of the terms with one hash. So it names a link_map that is there alone.
using Cells = std::array<std::atomic<uint64_t>, 4096>;
constexpr uint64_t kOne = uint64_t{1} << os::kAddressBits;

CLING_MOVED constinit Moved<Lazy<Cells>> cells;

uint64_t term_of(const void* map) { return kOne + address_of(map); }

std::atomic<uint64_t>& cell_of(const void* map) {
  return (*cells->find())[hash_step(0, address_of(map)) >> 52];
}

}  // namespace

bool add(const void* link_map) {
  if (cells->make() == nullptr) return false;
  cell_of(link_map) += term_of(link_map);
  return true;
}

void remove(const void* link_map) { cell_of(link_map) -= term_of(link_map); }

bool may_hold(const void* pointer) {
  if (cells->find() == nullptr) return false;
  const uint64_t sum = cell_of(pointer);
  return sum == term_of(pointer) || sum >= 2 * kOne;
}

}  // namespace cling::site::link_map_filter
