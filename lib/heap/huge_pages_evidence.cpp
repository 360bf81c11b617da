// The part of huge_pages.h that learns which sites fill their ranges.

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>

#include "heap/address_space.h"
#include "heap/block_map.h"
#include "heap/contents.h"
#include "heap/huge_pages.h"
#include "os/processor.h"
#include "site/sites.h"
#include "support/hash.h"
#include "support/sparse.h"

namespace cling::heap {
namespace {

// Smaller ranges are not sampled, and a smaller class says little about this one.
constexpr size_t kSmallestSampledRange = os::kHugePageSize;
constexpr int kClassesThatTell = 12;
constexpr int kStreakOfGrowth = 2;

// A filled range earns its site and class some credit, and each range that needs pages spends it.
// So a site that changes its ways wastes little more than it once had filled.
struct alignas(uint64_t) Evidence {
  BinKey key;
  uint32_t credit_in_mib = 0;
};

CLING_SPARSE constinit std::array<std::atomic<Evidence>, 512> evidence{};

// A container that grows has a site for each caller that makes it grow, so sites whose chains start
// with the same two calls are a family. This is the range that was last found filled in one.
struct alignas(uint64_t) Kin {
  BinKey key;
  // How many filled ranges in a row, each larger than the last, end with it.
  uint16_t streak = 0;
  uint16_t has_served = 0;
};
// A lost update costs only page faults. Not relaxed: its reader goes on to the site's record.
constinit std::array<std::atomic<Kin>, 64> last_filled{};

std::atomic<Evidence>& evidence_of(BinKey key) {
  return evidence[hash_step(0, key.bits()) % evidence.size()];
}

uint64_t family_of(Site site) {
  const auto chain = site::sites[site].identity.chain;
  return chain.size() < 2 ? site.id() : hash_step(hash_step(0, chain[0].offset), chain[1].offset);
}

std::atomic<Kin>& last_filled_of(Site site) {
  return last_filled[family_of(site) % last_filled.size()];
}

// Empty if another family has taken the entry.
Kin kin_of(Site site) {
  const Kin kin = last_filled_of(site);
  return kin.key.site() && family_of(kin.key.site()) == family_of(site) ? kin : Kin{};
}

// A table that doubles frees one size after it has made the next, so the one after is four times
// as large. Only a family that has grown like that is trusted so far with large sizes.
size_t first_credit(size_t filled, Kin kin) {
  return kin.streak >= kStreakOfGrowth ? 4 * filled : std::min(4 * filled, filled + 16 * kMiB);
}

// Gives what it could spend of `wanted`, or nothing if there is no evidence for this key.
std::optional<size_t> spend(BinKey key, size_t wanted) {
  std::atomic<Evidence>& entry = evidence_of(key);
  for (Evidence known = entry; known.key == key;) {
    const size_t spent = std::min<size_t>(known.credit_in_mib, align_up(wanted, kMiB) / kMiB);
    if (entry.compare_exchange_weak(known,
                                    {key, known.credit_in_mib - static_cast<uint32_t>(spent)}))
      return std::min(wanted, spent * kMiB);
  }
  return std::nullopt;
}

void earn(Kin sample, size_t filled) {
  const BinKey key = sample.key;
  std::atomic<Evidence>& entry = evidence_of(key);
  for (Evidence known = entry;;) {
    const size_t before = known.key == key ? known.credit_in_mib * kMiB : 0;
    const size_t credit = std::max(before + filled, first_credit(filled, sample));
    if (entry.compare_exchange_weak(known, {key, static_cast<uint32_t>(credit / kMiB)})) return;
  }
}

// How much of `wanted` is likely to be filled.
size_t spend_evidence(const Bucket& range, size_t wanted) {
  const Kin kin = kin_of(range.site());
  bool follows_kin = false;
  SizeClass size_class = range.key.size_class();
  for (int count = 0; count < kClassesThatTell; ++count, size_class = size_class.previous()) {
    if (const auto spent = spend({range.site(), size_class}, wanted)) return *spent;
    follows_kin |= kin.key.size_class() == size_class;
  }
  if (!follows_kin || kin.has_served != 0) return 0;
  // Another site's evidence serves for one range.
  last_filled_of(range.site()) = {kin.key, kin.streak, 1};
  return std::min(wanted, first_credit(kin.key.size_class().size(), kin));
}

}  // namespace

void note_new_range(const Bucket& range, size_t capacity, bool has_pages) {
  if (has_pages) return;
  const Extent extent = range.extent();
  if (are_new_pages_locked()) {
    return_pages({range.base + range.slot_size(), extent.end});
    return;
  }
  // No two ranges of this size start in one frame.
  if (extent.size() >= kSmallestSampledRange) block_map.mark(range.base, kAwaitsSample);
  if (range.slot_size() < kSmallestSampledRange) return;
  const size_t wanted = std::clamp(capacity, range.slot_size(), extent.size());
  expect_filling(Extent::at(range.base, spend_evidence(range, wanted)));
}

// A range that has kept its pages since the last sample may hold old data, and says nothing new.
void sample_range(const Bucket& range) {
  if (range.slot_size() < kSmallestSampledRange || !block_map.unmark(range.base, kAwaitsSample))
    return;
  Kin sample;
  if (looks_filled(Extent::at(range.base, range.slot_size()))) {
    const Kin kin = kin_of(range.site());
    const bool has_grown = kin.key.size_class().index() < range.key.size_class().index();
    sample = {range.key, static_cast<uint16_t>(has_grown ? kin.streak + 1 : 1)};
    earn(sample, range.slot_size());
  } else {
    evidence_of(range.key) = {range.key, 0};
  }
  last_filled_of(range.site()) = sample;
}

}  // namespace cling::heap
