// Random operations on the supply of one-time addresses until it is used up, against a list of what
// each thread got. To try other sequences: --gtest_shuffle, and --gtest_random_seed=N to replay.

#include "heap/one_time.h"

#include <array>
#include <random>

#include "harness.h"

namespace cling::heap::one_time {
namespace {

struct Object {
  Extent extent;
  Origin origin;
  bool is_live = true;
};

using Model = std::vector<Object>;

void expect_as_modelled(const Object& object, uintptr_t address) {
  const Record* record = find(address);
  ASSERT_NE(record, nullptr);
  EXPECT_EQ(record->extent(), object.extent);
  EXPECT_EQ(record->state == Record::State::kLive, object.is_live);
  EXPECT_EQ(record->origin.snapshot, object.origin.snapshot);
  EXPECT_EQ(record->origin.size, object.origin.size);
  if (!object.is_live) return;
  EXPECT_TRUE(is_filled(pointer_to(object.extent.begin), object.extent.size(), 1));
}

void add_one(Model& model, std::mt19937_64& random) {
  const size_t size = random() % (size_t{2} << random() % (random() % 100 == 0 ? 17 : 11));
  const bool is_successor = !model.empty() && random() % 8 == 0;
  const size_t alignment = !is_successor && random() % 16 == 0 ? 16 << random() % 9 : 16;
  if (!could_serve(size, alignment)) return;
  // It is only stored.
  Origin origin{pointer_to<site::Snapshot>(random() << 3), static_cast<uint32_t>(size) & 0xffffff,
                0};
  void* object = nullptr;
  if (is_successor) {
    const Object& old = model[random() % model.size()];
    origin = old.origin;
    object = allocate_successor(size, *find(old.extent.begin));
  } else {
    object = allocate(size, alignment, origin.snapshot);
  }
  if (object == nullptr) return;
  const Extent extent = Extent::at(address_of(object), align_up(std::max<size_t>(size, 1), 16));
  EXPECT_EQ(extent.begin % alignment, 0U);
  EXPECT_TRUE(is_filled(object, extent.size(), 0));
  std::memset(object, 1, extent.size());
  model.push_back({extent, origin});
}

void work(Model& model, uint64_t seed) {
  std::mt19937_64 random(seed);
  while (could_serve(1, 1) && !testing::Test::HasFailure()) {
    add_one(model, random);
    if (model.empty()) continue;
    const size_t age = random() % 2 == 0 ? 0 : random() % model.size();
    Object& object = model[model.size() - 1 - age];
    expect_as_modelled(object, object.extent.begin + random() % object.extent.size());
    EXPECT_EQ(release(*find(object.extent.begin)), std::exchange(object.is_live, false));
    if (random() % 2000 == 0) sweep(1);
  }
}

TEST(OneTime, FollowsItsModelUntilItIsUsedUp) {
  const auto seed = static_cast<uint64_t>(
      GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 0);
  std::array<Model, 4> models;
  {
    std::array<std::jthread, models.size()> threads;
    for (size_t index = 0; index < models.size(); ++index)
      threads[index] = std::jthread(work, std::ref(models[index]), seed * models.size() + index);
  }
  sweep(0);

  Model all;
  for (const Model& model : models) all.insert(all.end(), model.begin(), model.end());
  std::ranges::sort(all, {}, [](const Object& object) { return object.extent.begin; });
  Census expected;
  for (size_t index = 0; index < all.size(); ++index) {
    const Object& object = all[index];
    const Extent pages = object.extent.inner(os::page_size());
    ASSERT_TRUE(object.is_live || pages.empty() || resident_pages(pages) == 0);
    expect_as_modelled(object, object.extent.end - 1);
    const uintptr_t next = index + 1 < all.size() ? all[index + 1].extent.begin : UINTPTR_MAX;
    ASSERT_LE(object.extent.end, next);
    ASSERT_EQ(find(object.extent.end) == nullptr, object.extent.end < next);
    expected.address_bytes += object.extent.size();
    expected.live_objects += object.is_live ? 1 : 0;
    expected.live_bytes += object.is_live ? object.extent.size() : 0;
  }
  Census census;
  add_to(census);
  EXPECT_EQ(census.address_bytes, expected.address_bytes);
  EXPECT_EQ(census.live_objects, expected.live_objects);
  EXPECT_EQ(census.live_bytes, expected.live_bytes);
  EXPECT_GT(all.size(), 10000U);
  EXPECT_LE(all.size(), 32768U);
  EXPECT_LE(census.address_bytes, 17 * kMiB);
}

}  // namespace
}  // namespace cling::heap::one_time
