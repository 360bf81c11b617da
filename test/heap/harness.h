// What the heap's tests share. They run in one process, so each test uses sites of its own.
#pragma once

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <future>
#include <string>
#include <thread>
#include <vector>

#include "heap/commons.h"
#include "heap/heap.h"
#include "heap/reclaim.h"
#include "os/pages.h"
#include "site/sites.h"

namespace cling::heap {

inline const bool has_started = (threads::start(), true);

using Objects = std::vector<void*>;

inline Site new_site(size_t first_size = site::kUnknownSize) {
  return site::resolve_name(site::sites->count(), "test", first_size);
}

// Its pool is open.
inline BinKey new_key(size_t slot_size) {
  const BinKey key(new_site(), SizeClass::of_slot(slot_size));
  EXPECT_TRUE(commons::open_pool(key));
  return key;
}

inline Objects allocate_dirty(Site site, size_t size, size_t count) {
  Objects objects(count);
  for (void*& object : objects)
    object = std::memset(allocate({.site = site, .size = size}), 1, size);
  return objects;
}

inline void release_all(const Objects& objects) {
  for (void* object : objects) release(object);
}

inline report::Object inspect(const void* object) {
  return live_slot(object, Operation::kUsableSize).object();
}

inline bool is_filled(const void* object, size_t size, char value) {
  return std::memcmp(object, std::string(size, value).data(), size) == 0;
}

inline size_t resident_pages(Extent extent) {
  extent = extent.outer(os::page_size());
  std::vector<unsigned char> pages(extent.size() / os::page_size());
  EXPECT_EQ(mincore(pointer_to(extent.begin), extent.size(), pages.data()), 0);
  return static_cast<size_t>(std::ranges::count_if(pages, [](int page) { return page & 1; }));
}

inline size_t count_resident(const Objects& objects) {
  return static_cast<size_t>(std::ranges::count_if(
      objects, [](void* object) { return resident_pages(Extent::at(address_of(object), 1)) > 0; }));
}

template <class Work>
void in_thread(Work work) {
  std::thread(work).join();
}

// A thread that does some work, and then keeps its heap and sleeps until this is destroyed.
class Sleeper {
 public:
  template <class Work>
  explicit Sleeper(Work work) {
    thread_ = std::jthread([this, work] {
      work();
      has_worked_.set_value();
      may_end_.get_future().wait();
    });
    has_worked_.get_future().wait();
  }
  ~Sleeper() { may_end_.set_value(); }

 private:
  std::promise<void> has_worked_;
  std::promise<void> may_end_;
  std::jthread thread_;
};

}  // namespace cling::heap
