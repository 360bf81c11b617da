// cling.h, apart from statistics and profiles.

#include <gtest/gtest.h>
#include <malloc.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "cling.h"

extern "C" {
cling_pool library_pool_named(const char* name);
void* library_allocate_for_caller(size_t size);
}

namespace {

constexpr size_t kSizes[] = {0, 1, 24, 5000, 65535, 300'000};

uintptr_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

// The addresses that a burst of objects had.
template <class Allocate>
std::set<uintptr_t> churn(Allocate allocate) {
  std::vector<void*> objects(100);
  std::set<uintptr_t> addresses;
  for (void*& object : objects) addresses.insert(address_of(object = allocate()));
  for (void* object : objects) std::free(object);
  return addresses;
}

bool overlap(const std::set<uintptr_t>& first, const std::set<uintptr_t>& second) {
  return std::ranges::any_of(first, [&](uintptr_t address) { return second.contains(address); });
}

TEST(Runtime, DescribesItself) {
  EXPECT_STREQ(cling_mode(), "pool");
  EXPECT_TRUE(cling_is_active());
  EXPECT_EQ(cling_collect(), 0U);
}

TEST(Pool, NameIsComparedByItsTextInEveryLibrary) {
  std::string name = "the name of a session pool";
  const cling_pool pool = cling_pool_named(name.c_str());
  EXPECT_NE(pool.id, 0U);
  name.back() = '!';
  EXPECT_NE(cling_pool_named(name.c_str()).id, pool.id);
  EXPECT_EQ(library_pool_named("the name of a session pool").id, pool.id);
  EXPECT_EQ(cling_pool_named(nullptr).id, cling_pool_named("").id);
}

TEST(Pool, EveryKeyHasItsOwn) {
  static char statics[2];
  const char local = 0;
  std::set<uint32_t> ids{0};
  for (const void* key :
       std::initializer_list<const void*>{statics, statics + 1, &local, nullptr}) {
    EXPECT_TRUE(ids.insert(cling_pool_keyed(key).id).second);
    EXPECT_TRUE(ids.contains(cling_pool_keyed(key).id));
  }
}

TEST(Pool, ThreadsThatRaceForNamesAgree) {
  std::vector<std::vector<uint32_t>> ids(4);
  std::vector<std::jthread> threads;
  for (std::vector<uint32_t>& own : ids) {
    threads.emplace_back([&own] {
      for (int name = 0; name < 500; ++name)
        own.push_back(cling_pool_named(std::to_string(name).c_str()).id);
    });
  }
  threads.clear();
  for (const std::vector<uint32_t>& own : ids) EXPECT_EQ(own, ids[0]);
  EXPECT_EQ(std::set(ids[0].begin(), ids[0].end()).size(), 500U);
}

TEST(Pool, ReusesItsAddressesAndSharesNone) {
  for (const size_t size : kSizes) {
    const auto from = [size](const char* name) {
      return churn([=] { return cling_pool_malloc(cling_pool_named(name), size); });
    };
    std::set<uintptr_t> addresses = from("first");
    for (int round = 0; round < 10; ++round) addresses.merge(from("first"));
    EXPECT_LT(addresses.size(), 600U) << size;
    EXPECT_FALSE(overlap(addresses, from("second"))) << size;
    EXPECT_FALSE(overlap(addresses, churn([size] { return std::malloc(size); }))) << size;
  }
}

TEST(Pool, ObjectsFitAndBelongToIt) {
  const cling_pool pool = cling_pool_named("any form");
  for (const size_t size : kSizes) {
    for (size_t alignment = 1; alignment <= 1 << 20; alignment *= 4) {
      void* aligned = cling_pool_aligned_alloc(pool, alignment, size);
      EXPECT_EQ(address_of(aligned) % alignment, 0U);
      for (void* object :
           {aligned, cling_pool_malloc(pool, size), cling_pool_calloc(pool, size, 1)}) {
        ASSERT_EQ(cling_pool_id(object), pool.id);
        ASSERT_GE(malloc_usable_size(object), size);
        std::free(object);
      }
    }
  }
}

TEST(Pool, CallocClearsWhatWasUsed) {
  const cling_pool pool = cling_pool_named("cleared");
  for (const size_t size : kSizes) {
    churn([=] { return std::memset(cling_pool_malloc(pool, size), 1, size); });
    churn([=] {
      void* object = cling_pool_calloc(pool, 1, size);
      EXPECT_EQ(std::memcmp(object, std::string(size, 0).data(), size), 0);
      return object;
    });
  }
}

TEST(Pool, ReallocKeepsIt) {
  const cling_pool pool = cling_pool_named("resized");
  auto* text = std::strcpy(static_cast<char*>(cling_pool_malloc(pool, 5)), "text");
  for (const size_t size : {100, 20'000, 3'000'000, 5}) {
    text = static_cast<char*>(std::realloc(text, size));
    EXPECT_EQ(cling_pool_id(text), pool.id);
    EXPECT_STREQ(text, "text");
  }
  std::free(text);
}

// Zero unless the call that gave `result` failed.
int error_of(const void* result) { return result == nullptr ? std::exchange(errno, 0) : 0; }

TEST(Pool, FailureSetsErrno) {
  const cling_pool pool = cling_pool_named("failing");
  errno = 0;
  EXPECT_EQ(error_of(cling_pool_malloc(pool, SIZE_MAX)), ENOMEM);
  EXPECT_EQ(error_of(cling_pool_calloc(pool, SIZE_MAX / 2 + 2, 2)), ENOMEM);
  EXPECT_EQ(error_of(cling_pool_aligned_alloc(pool, size_t{1} << 63, 1)), ENOMEM);
  EXPECT_EQ(error_of(cling_pool_aligned_alloc(pool, 0, 1)), EINVAL);
  EXPECT_EQ(error_of(cling_pool_aligned_alloc(pool, 48, 1)), EINVAL);
  EXPECT_EQ(error_of(cling_pool_malloc({0}, 1)), ENOMEM);
  EXPECT_EQ(error_of(cling_malloc_for(&pool, SIZE_MAX)), ENOMEM);
}

TEST(Pool, MadeUpIdIsReported) {
  EXPECT_DEATH(cling_pool_malloc({1'000'000}, 8),
               "pool 1000000 did not come from cling_pool_named");
}

TEST(Pool, NameAppearsInReports) {
  void* volatile object = cling_pool_malloc(cling_pool_named("invoices"), 8);
  EXPECT_DEATH((std::free(object), std::free(object)), "double-free.*\\(invoices\\)");
  std::free(object);
}

TEST(MallocFor, EachCallerOfAWrapperHasAPool) {
  std::set<uint32_t> first;
  std::set<uint32_t> second;
  for (const size_t size : {24, 24, 0, 5000, 300'000, 24}) {
    for (const auto& [ids, object] : {std::pair(&first, library_allocate_for_caller(size)),
                                      std::pair(&second, library_allocate_for_caller(size))}) {
      ids->insert(cling_pool_id(object));
      EXPECT_GE(malloc_usable_size(object), size);
      std::free(object);
    }
  }
  EXPECT_TRUE(first.size() == 1 && second.size() == 1 && first != second);
}

TEST(PoolId, CoversAWholeObjectEvenOnceItIsFreed) {
  const cling_pool pool = cling_pool_named("looked up");
  for (const size_t size : {24, 5000, 300'000}) {
    char* volatile object = static_cast<char*>(cling_pool_malloc(pool, size));
    const char* last = object + size - 1;
    EXPECT_EQ(cling_pool_id(last), pool.id);
    std::free(object);
    malloc_trim(0);
    EXPECT_EQ(cling_pool_id(last), pool.id);
  }
}

TEST(PoolId, IsZeroOutsideTheHeap) {
  const int local = 0;
  EXPECT_EQ(cling_pool_id(&local), 0U);
  EXPECT_EQ(cling_pool_id(kSizes), 0U);
  EXPECT_EQ(cling_pool_id(nullptr), 0U);
  EXPECT_EQ(cling_pool_id(reinterpret_cast<void*>(UINTPTR_MAX)), 0U);
}

}  // namespace
