#include <gtest/gtest.h>

#include <algorithm>
#include <list>
#include <random>
#include <thread>

#include "support/growing_array.h"
#include "support/lazy.h"
#include "support/list.h"
#include "support/meta_heap.h"
#include "support/published_table.h"
#include "support/relaxed.h"
#include "support/sparse_array.h"

namespace cling {
namespace {

struct Item {
  Links<Item> links{};
};
using Items = List<Item, &Item::links>;

TEST(List, AgreesWithStdListUnderRandomOperations) {
  std::array<Item, 6> items;
  Items list;
  std::list<Item*> model;
  std::mt19937 random(1);
  for (int step = 0; step < 5000; ++step) {
    Item& item = items[random() % items.size()];
    if (!model.empty() && random() % 4 == 0) {
      list.rotate();
      model.splice(model.end(), model, model.begin());
    } else if (model.remove(&item) != 0) {
      list.remove(item);
    } else if (random() % 2 == 0) {
      list.push_back(item);
      model.push_back(&item);
    } else {
      list.push_front(item);
      model.push_front(&item);
    }
    std::list<Item*> seen;
    for (Item* at = list.front(); at != nullptr; at = list.after(*at)) seen.push_back(at);
    ASSERT_EQ(seen, model);
  }
}

TEST(ListDeathTest, ItemCannotBeAddedTwice) {
  Item item;
  Items list;
  list.push_back(item);
  EXPECT_DEATH(list.push_back(item), "cling: internal error: list.h");
}

struct Entry {
  std::atomic<uint64_t> key;
  Relaxed<uint64_t> value;

  bool is_set() const { return value != 0; }
  void clear() { value = 0; }
  void copy_from(const Entry& other) { value = other.value.get(); }
};

TEST(PublishedTable, KeepsEveryEntryAsItGrows) {
  PublishedTable<Entry> table;
  EXPECT_EQ(table.find(1), nullptr);
  for (uint64_t key = 1; key <= 20'000; ++key) table.find_or_add(key << 12)->value = key;
  for (uint64_t key = 1; key <= 20'000; ++key) {
    ASSERT_EQ(table.find(key << 12)->value, key);
    ASSERT_EQ(table.find(key << 12 | 1), nullptr);
  }
}

TEST(PublishedTable, ClearedEntriesDoNotMakeItGrow) {
  PublishedTable<Entry> table;
  for (uint64_t key = 1; key <= 20'000; ++key) table.find_or_add(key)->clear();
  EXPECT_EQ(table.entries().size(), 512U);
}

TEST(PublishedTable, ReaderSeesTheRightValueOrNoneWhileItGrows) {
  constexpr uint64_t kKeys = 50'000;
  PublishedTable<Entry> table;
  std::atomic<uint64_t> hits = 0;
  const auto read = [&](const std::stop_token& token) {
    for (uint64_t turn = 0; !token.stop_requested(); ++turn) {
      const uint64_t key = 1 + turn * 7919 % (turn % 2 == 0 ? 100 : kKeys);
      const Entry* entry = table.find(key);
      if (const uint64_t value = entry == nullptr ? 0 : entry->value.get(); value != 0) {
        EXPECT_EQ(value, ~key);
        hits.fetch_add(1, std::memory_order_relaxed);
      }
    }
  };
  const std::jthread first(read);
  const std::jthread second(read);
  for (uint64_t key = 1; key <= kKeys; ++key) {
    table.find_or_add(key)->value = ~key;
    while (key == 100 && hits == 0) std::this_thread::yield();
  }
}

TEST(SparseArray, ElementsStartAsZeroAndNeverMove) {
  SparseArray<uint64_t, 1000, 16> array;
  EXPECT_EQ(array.find(999), nullptr);
  uint64_t* last = array.make(999);
  EXPECT_EQ(*last, 0U);
  EXPECT_EQ(array.find(0), nullptr);
  for (size_t index = 0; index < 1000; ++index) *array.make(index) = index;
  for (size_t index = 0; index < 1000; ++index) ASSERT_EQ(array[index], index);
  EXPECT_EQ(&array[999], last);
}

TEST(GrowingArray, ElementsStartAsZeroAndNeverMove) {
  GrowingArray<uint64_t, 1000, 4> array;
  const uint64_t* first = array.make(0);
  for (size_t index = 0; index < 1000; ++index)
    ASSERT_EQ(std::exchange(*array.make(index), index + 1), 0U);
  // The last chunk is cut to the capacity, and this comes right after it.
  *meta_heap::create<uint64_t>() = 0;
  for (size_t index = 0; index < 1000; ++index) ASSERT_EQ(array[index], index + 1);
  EXPECT_EQ(&array[0], first);
}

TEST(Lazy, IsMadeOnceAndStartsAsZero) {
  Lazy<std::array<uint64_t, 1000>> lazy;
  EXPECT_EQ(lazy.find(), nullptr);
  const auto* made = lazy.make();
  EXPECT_EQ(made->back(), 0U);
  EXPECT_EQ(lazy.make(), made);
  EXPECT_EQ(lazy.find(), made);
}

TEST(MetaHeap, GivesZeroedAlignedMemoryBetweenGuardPages) {
  for (const size_t size : {size_t{1}, size_t{100}, 10 * kMiB}) {
    const std::span bytes(static_cast<char*>(meta_heap::allocate(size, 64)), size);
    EXPECT_EQ(address_of(bytes.data()) % 64, 0U);
    EXPECT_EQ(bytes.front() | bytes.back(), 0);
    bytes.front() = bytes.back() = 1;
    size_t holders = 0;
    meta_heap::for_each_mapping([&](Extent mapping) {
      if (!mapping.contains(address_of(&bytes.back()))) return;
      ++holders;
      EXPECT_FALSE(os::is_readable(mapping.begin - 1));
      EXPECT_FALSE(os::is_readable(mapping.end));
    });
    EXPECT_EQ(holders, 1U);
  }
}

TEST(MetaHeap, RefusesTheImpossibleAndGoesOn) {
  EXPECT_EQ(meta_heap::allocate(size_t{1} << 60, 8), nullptr);
  EXPECT_STREQ(meta_heap::copy_string(std::string_view("abcd", 3)), "abc");
}

}  // namespace
}  // namespace cling
