// cling.hpp.

#include <gtest/gtest.h>

#include <list>
#include <map>
#include <memory>
#include <vector>

#include "cling.hpp"

double* library_allocate_doubles(size_t count);

namespace {

template <int kNumber>
struct Record {
  long fields[3];
};

template <class T>
using Vector = std::vector<T, cling::allocator<T>>;

static_assert(std::allocator_traits<cling::allocator<int>>::is_always_equal::value);

TEST(Allocator, TypeHasOnePoolWhateverTheCallAndTheCount) {
  const Vector<Record<1>> one(1);
  Vector<Record<1>> many;
  for (int count = 0; count < 10'000; ++count) many.push_back({});
  EXPECT_NE(cling_pool_id(one.data()), 0U);
  EXPECT_EQ(cling_pool_id(one.data()), cling_pool_id(many.data()));
}

TEST(Allocator, TypesOfOneShapeHaveDifferentPools) {
  const Vector<Record<1>> first(1);
  const Vector<Record<2>> second(1);
  EXPECT_NE(cling_pool_id(first.data()), cling_pool_id(second.data()));
}

TEST(Allocator, LibrariesShareThePoolOfAType) {
  double* theirs = library_allocate_doubles(4);
  EXPECT_EQ(cling_pool_id(theirs), cling_pool_id(Vector<double>(1).data()));
  cling::allocator<double>().deallocate(theirs, 4);
}

TEST(Allocator, ReboundAllocatorsGiveNodesPoolsOfTheirOwn) {
  using Pair = std::pair<const int, int>;
  const std::list<int, cling::allocator<int>> list{1};
  const std::map<int, int, std::less<>, cling::allocator<Pair>> map{{1, 2}};
  const auto shared = std::allocate_shared<int>(cling::allocator<int>(), 1);
  EXPECT_NE(cling_pool_id(&list.front()), cling_pool_id(&map.at(1)));
  EXPECT_NE(cling_pool_id(&list.front()), cling_pool_id(shared.get()));
  EXPECT_NE(cling_pool_id(&list.front()), cling_pool_id(Vector<int>(1).data()));
  EXPECT_TRUE(list.get_allocator() == map.get_allocator());
  EXPECT_FALSE(list.get_allocator() != map.get_allocator());
}

TEST(Allocator, HonoursExtendedAlignment) {
  struct alignas(1 << 16) Wide {
    char byte;
  };
  const std::vector<Vector<Wide>> vectors(8, Vector<Wide>(1));
  for (const Vector<Wide>& vector : vectors)
    EXPECT_EQ(reinterpret_cast<uintptr_t>(vector.data()) % alignof(Wide), 0U);
}

TEST(Allocator, CountThatOverflowsThrows) {
  EXPECT_THROW(cling::allocator<long>().allocate(SIZE_MAX / sizeof(long) + 2), std::bad_alloc);
}

TEST(Allocator, CallsTheNewHandlerUntilThereIsNone) {
  static int calls;
  calls = 0;
  std::set_new_handler([] {
    if (++calls == 3) std::set_new_handler(nullptr);
  });
  EXPECT_THROW(cling::allocator<char>().allocate(SIZE_MAX / 2), std::bad_alloc);
  EXPECT_EQ(calls, 3);
}

}  // namespace
