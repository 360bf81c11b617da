#include "heap/huge_pages.h"

#include <fstream>

#include "harness.h"
#include "heap/address_space.h"

namespace cling::heap {
namespace {

using os::kHugePageSize;

constexpr const char* kPartlyMapped =
    "/sys/kernel/mm/transparent_hugepage/hugepages-2048kB/stats/nr_anon_partially_mapped";

Extent new_frames(size_t count) {
  static AddressSpace space;
  return space.take(count * kHugePageSize, kHugePageSize, Density::kSparse).blocks;
}

struct Mappings {
  size_t count = 0;
  size_t advised_bytes = 0;
  size_t huge_bytes = 0;
};

Mappings mappings_in(Extent extent) {
  Mappings found;
  Extent part;
  std::ifstream smaps("/proc/self/smaps");
  for (std::string line; std::getline(smaps, line);) {
    if (line.find('-') < line.find(' ')) {
      const Extent mapping{std::stoul(line, nullptr, 16),
                           std::stoul(line.substr(line.find('-') + 1), nullptr, 16)};
      part = mapping.within(extent);
      found.count += part.empty() ? 0 : 1;
    } else if (!part.empty() && line.starts_with("AnonHugePages:")) {
      found.huge_bytes += std::stoul(line.substr(line.find(' '))) * kKiB;
    } else if (!part.empty() && line.starts_with("VmFlags:") && line.find(" hg") != line.npos) {
      found.advised_bytes += part.size();
    }
  }
  return found;
}

size_t advised_bytes(Extent extent) { return mappings_in(extent).advised_bytes; }

class HugePages : public testing::Test {
  void SetUp() override {
    if (!std::ifstream("/sys/kernel/mm/transparent_hugepage/enabled"))
      GTEST_SKIP() << "the kernel has no huge pages";
  }
};

TEST_F(HugePages, ReturningPartOfOneSplitsIt) {
  const auto count_partly_mapped = [] {
    long count = -1;
    std::ifstream(kPartlyMapped) >> count;
    return count;
  };
  const Extent frames = new_frames(64);
  fetch_pages(frames);
  const long before = count_partly_mapped();
  if (before < 0 || mappings_in(frames).huge_bytes < frames.size())
    GTEST_SKIP() << "the kernel gave no huge pages, or does not count them";
  for (uintptr_t frame = frames.begin; frame < frames.end; frame += kHugePageSize)
    ASSERT_TRUE(return_pages(Extent::at(frame + kMiB, os::page_size())));
  // The count is for the whole machine.
  EXPECT_LT(count_partly_mapped() - before, 32);
  return_pages(frames);
}

TEST_F(HugePages, AdviceEndsWhereReturnedPagesBegin) {
  const Extent frames = new_frames(8);
  const Extent first{frames.begin, frames.begin + 8 * kMiB};
  const Extent second{first.end, frames.end};
  expect_filling(first);
  expect_filling(second);
  return_pages({first.begin + 5 * kMiB, first.end});
  EXPECT_EQ(advised_bytes(first), 4 * kMiB);
  return_pages(first);
  EXPECT_EQ(advised_bytes(first), 0U);
  EXPECT_EQ(advised_bytes(second), second.size());
  return_pages(second);
}

TEST_F(HugePages, StretchesAreBoundedAndNeverUsedUp) {
  const Extent frames = new_frames(2 * 1500);
  for (int round = 0; round < 3; ++round) {
    for (uintptr_t frame = frames.begin; frame < frames.end; frame += 2 * kHugePageSize)
      expect_filling(Extent::at(frame, kHugePageSize));
    const size_t stretches = advised_bytes(frames) / kHugePageSize;
    EXPECT_GT(stretches, 900U);
    EXPECT_LE(stretches, 1024U);
    return_pages(frames);
    EXPECT_EQ(mappings_in(frames).count, 1U);
  }
}

// Enough for looks_filled(), and cheaper than memset under the sanitizer.
void touch(Extent extent) {
  for (uintptr_t page = extent.begin; page < extent.end; page += os::kSmallestPageSize)
    *pointer_to<uintptr_t>(page) = page - extent.begin + 1;
}

Extent new_range(Site site, size_t size) {
  return Extent::at(address_of(allocate({.site = site, .size = size})), size);
}

void fill_and_free(Site site, size_t size) {
  const Extent range = new_range(site, size);
  touch(range);
  release(pointer_to(range.begin));
  reclaim::trim();
}

size_t advised_in_new_ranges(Site site, size_t size, size_t count) {
  size_t advised = 0;
  Objects objects;
  while (objects.size() < count) {
    const Extent range = new_range(site, size);
    advised += advised_bytes(range);
    objects.push_back(pointer_to(range.begin));
  }
  release_all(objects);
  reclaim::trim();
  return advised;
}

TEST_F(HugePages, EvidenceRunsOutAndASparseSampleEndsIt) {
  const Site site = new_site();
  EXPECT_EQ(advised_in_new_ranges(site, 32 * kMiB, 1), 0U);
  fill_and_free(site, 32 * kMiB);
  EXPECT_EQ(advised_in_new_ranges(site, 32 * kMiB, 5), 48 * kMiB);
  fill_and_free(site, 32 * kMiB);
  EXPECT_EQ(advised_in_new_ranges(site, 32 * kMiB, 1), 32 * kMiB);
  EXPECT_EQ(advised_in_new_ranges(site, 32 * kMiB, 1), 0U);
}

TEST_F(HugePages, TableThatKeepsDoublingIsTrustedFurther) {
  const Site site = new_site();
  fill_and_free(site, 8 * kMiB);
  fill_and_free(site, 16 * kMiB);
  EXPECT_EQ(advised_in_new_ranges(site, 64 * kMiB, 3), 64 * kMiB);
}

// A kernel before 5.7 moves nothing.
// How many of a site's last objects had the page at their end before anything was written to them.
size_t fetched_ahead(size_t written, int protection) {
  constexpr size_t kSize = 32 * kKiB;
  const Site site = new_site();
  Objects objects(200);
  size_t fetched = 0;
  for (void*& object : objects) {
    object = allocate({.site = site, .size = kSize});
    if (&object >= &objects[100])
      fetched += resident_pages(Extent::at(address_of(object) + kSize - 1, 1));
    std::memset(object, 'x', written);
    EXPECT_EQ(mprotect(object, kSize, protection), 0);
  }
  for (void* object : objects) mprotect(object, kSize, PROT_READ | PROT_WRITE);
  release_all(objects);
  return fetched;
}

TEST(LargeSlots, AreFetchedAheadOnlyForASiteThatFillsThem) {
  EXPECT_EQ(fetched_ahead(16 * kKiB, PROT_READ), 0U);
  EXPECT_EQ(fetched_ahead(32 * kKiB, PROT_NONE), 0U);
  EXPECT_EQ(fetched_ahead(32 * kKiB, PROT_READ), 100U);
}

TEST(MovePages, KeepsTheDataAndTheAddressesAndFewMappings) {
  const std::array ranges{new_frames(20), new_frames(20), new_frames(20)};
  touch(ranges[0]);
  for (size_t round = 0; round < 30; ++round) {
    const Extent source = ranges[round % 3];
    const Extent target = ranges[(round + 1) % 3];
    const size_t size = (19 - round / 2) * kHugePageSize;
    const size_t moved = move_pages(target.begin, Extent::at(source.begin, size + 1));
    if (round == 0 && moved == 0) GTEST_SKIP() << "the kernel cannot move pages";
    ASSERT_EQ(moved, size);
    EXPECT_EQ(resident_pages(Extent::at(source.begin, size)), 0U);
    for (size_t offset = 0; offset < size; offset += kMiB)
      ASSERT_EQ(*pointer_to<uintptr_t>(target.begin + offset), offset + 1);
    size_t seams = 0;
    for (uintptr_t frame = target.begin; frame < target.end; frame += kHugePageSize)
      seams += block_map.is_marked(frame, kIsSeam) ? 1 : 0;
    ASSERT_LE(mappings_in(target).count, seams);
  }
}

TEST(MovePages, CrossesASeamInTheSource) {
  const std::array ranges{new_frames(4), new_frames(30), new_frames(30)};
  touch(ranges[0]);
  if (move_pages(ranges[1].begin, ranges[0]) == 0) GTEST_SKIP() << "the kernel cannot move pages";
  touch(ranges[1]);
  ASSERT_EQ(mappings_in(ranges[1]).count, 2U);
  EXPECT_EQ(move_pages(ranges[2].begin, ranges[1]), 29 * kHugePageSize);
  EXPECT_EQ(mappings_in(ranges[2]).count, 3U);
}

}  // namespace
}  // namespace cling::heap
