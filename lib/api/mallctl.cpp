// The part of jemalloc's control interface that servers such as Redis rely on. Any arena's index
// stands for the whole heap in a purge, and no memory is counted as an arena's.

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <span>
#include <string_view>

#include "api/export.h"
#include "api/runtime.h"
#include "os/pages.h"
#include "support/hash.h"
#include "support/meta_heap.h"
#include "support/relaxed.h"

namespace cling {
namespace {

// One word for each part of a name: an index stands for itself, and anything else is hashed.
struct Path {
  static constexpr size_t kHashed = size_t{1} << 63;
  static constexpr size_t kAnyIndex = SIZE_MAX;

  // Empty if the name is too long.
  constexpr explicit Path(std::string_view name) {
    for (bool is_last = false; !is_last; ++length) {
      if (length == parts.size()) {
        length = 0;
        return;
      }
      const auto size = static_cast<size_t>(std::ranges::find(name, '.') - name.begin());
      parts[length] = encode({name.data(), size});
      is_last = size == name.size();
      if (!is_last) name.remove_prefix(size + 1);
    }
  }

  static constexpr size_t encode(std::string_view part) {
    if (part == "*") return kAnyIndex;
    size_t hash = 1;
    size_t index = 0;
    bool is_index = !part.empty() && part.size() < 10;
    for (const char letter : part) {
      hash = hash_step(hash, static_cast<unsigned char>(letter));
      index = index * 10 + static_cast<size_t>(letter - '0');
      is_index = is_index && letter >= '0' && letter <= '9';
    }
    return is_index ? index : hash | kHashed;
  }

  bool starts_with(std::span<const size_t> start) const {
    const auto matches = [](size_t given, size_t own) {
      return own == kAnyIndex ? given < kHashed : given == own;
    };
    return !start.empty() && start.size() <= length &&
           std::equal(start.begin(), start.end(), parts.begin(), matches);
  }

  std::array<size_t, 6> parts{};
  size_t length = 0;
};

// The arguments that follow the name.
struct Call {
  void* old_value;
  size_t* old_size;
  const void* new_value;
  size_t new_size;

  bool reads() const { return old_value != nullptr || old_size != nullptr; }
  bool writes() const { return new_value != nullptr || new_size != 0; }

  // As in jemalloc, a buffer of the wrong size still gets what fits.
  template <class Value>
  int give(Value value) const {
    if (old_value == nullptr || old_size == nullptr) return 0;
    const bool is_right = *old_size == sizeof value;
    *old_size = std::min(*old_size, sizeof value);
    std::memcpy(old_value, &value, *old_size);
    return is_right ? 0 : EINVAL;
  }

  template <class Value>
  int read_only(Value value) const {
    return writes() ? EPERM : give(value);
  }
};

// As of the last epoch. Threads that start one at the same time may mix their figures.
constinit struct {
  std::atomic<uint64_t> epoch;
  Relaxed<size_t> allocated, active, resident, retained;
} snapshot;

void start_epoch() {
  const heap::Census census = mode().census(heap::Effort::kBounded);
  const size_t held = census.live_bytes + census.free_bytes;
  snapshot.allocated = census.live_bytes;
  snapshot.active = held - std::min(census.releasable_bytes, census.free_bytes);
  snapshot.resident = held + meta_heap::used_bytes();
  snapshot.retained = census.address_bytes - std::min(held, census.address_bytes);
  ++snapshot.epoch;
}

int epoch(const Call& call) {
  if (call.new_value != nullptr && call.new_size != sizeof(uint64_t)) return EINVAL;
  if (call.new_value != nullptr || snapshot.epoch == 0) start_epoch();
  return call.give(snapshot.epoch.load());
}

int statistic(const Call& call, const Relaxed<size_t>& figure) {
  if (snapshot.epoch == 0) start_epoch();
  return call.read_only(figure.get());
}

int purge(const Call& call) {
  if (call.reads() || call.writes()) return EPERM;
  mode().trim();
  return 0;
}

// Hooks would promise the program that the memory is its own.
int create_arena(const Call& call) { return call.writes() ? EFAULT : call.give(0U); }

int nothing(const Call& call) { return call.read_only(size_t{0}); }

struct Control {
  Path path;
  int (*serve)(const Call&);
};

constexpr Control kControls[] = {
    {Path("epoch"), epoch},
    {Path("stats.allocated"), [](const Call& call) { return statistic(call, snapshot.allocated); }},
    {Path("stats.active"), [](const Call& call) { return statistic(call, snapshot.active); }},
    {Path("stats.resident"), [](const Call& call) { return statistic(call, snapshot.resident); }},
    {Path("stats.retained"), [](const Call& call) { return statistic(call, snapshot.retained); }},
    {Path("arena.*.purge"), purge},
    {Path("arena.*.decay"), purge},
    {Path("arenas.narenas"), [](const Call& call) { return call.read_only(1U); }},

    // Redis 8 stops if one of these fails.
    {Path("arenas.create"), create_arena},
    {Path("arenas.nbins"), [](const Call& call) { return call.read_only(0U); }},
    {Path("arenas.page"), [](const Call& call) { return call.read_only(os::page_size()); }},
    {Path("stats.arenas.*.large.allocated"), nothing},
    {Path("stats.arenas.*.pactive"), nothing},
    {Path("stats.arenas.*.pmuzzy"), nothing},
    {Path("stats.arenas.*.small.allocated"), nothing},
    {Path("tcache.create"), [](const Call& call) { return call.read_only(0U); }},
};

int serve(std::span<const size_t> parts, const Call& call) {
  for (const Control& control : kControls) {
    if (control.path.length == parts.size() && control.path.starts_with(parts))
      return control.serve(call);
  }
  return ENOENT;
}

}  // namespace
}  // namespace cling

using namespace cling;

CLING_INTERPOSER int mallctl(const char* name, void* old_value, size_t* old_size, void* new_value,
                             size_t new_size) noexcept {
  const Path path(name);
  return serve({path.parts.data(), path.length}, {old_value, old_size, new_value, new_size});
}

// The start of a name will do, and so will room for only the start of the result.
CLING_INTERPOSER int mallctlnametomib(const char* name, size_t* parts, size_t* length) noexcept {
  const Path path(name);
  const auto is_known = [&path](const Control& control) {
    return control.path.starts_with({path.parts.data(), path.length});
  };
  if (std::ranges::none_of(kControls, is_known)) return ENOENT;
  *length = std::min(*length, path.length);
  std::copy_n(path.parts.begin(), *length, parts);
  return 0;
}

CLING_INTERPOSER int mallctlbymib(const size_t* parts, size_t length, void* old_value,
                                  size_t* old_size, void* new_value, size_t new_size) noexcept {
  return serve({parts, length}, {old_value, old_size, new_value, new_size});
}
