// 1,000 live threads that each hold one object from each of 200 sites. Its peak RSS is the result.

#include <array>
#include <cstdlib>
#include <cstring>
#include <latch>
#include <thread>
#include <vector>

#include "sites.h"

int main() {
  constexpr int kThreads = 1000;
  std::latch all_allocated(kThreads);
  std::vector<std::jthread> threads;
  for (int i = 0; i < kThreads; i++)
    threads.emplace_back([&] {
      std::array<void*, 200> objects;
      for (size_t site = 0; site < objects.size(); site++) {
        kSites[site](&objects[site]);
        std::memset(objects[site], 1, size_of_site(site));
      }
      all_allocated.arrive_and_wait();
      for (void* object : objects) std::free(object);
    });
}
