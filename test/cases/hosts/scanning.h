// For the cases that matter in the modes that stop threads to scan for pointers.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <thread>

#include "support/case.h"

extern "C" [[gnu::weak]] size_t cling_collect();

inline void scan_once() {
  free(must(malloc(MIB)));
  if (cling_collect != nullptr) cling_collect();
}

// Scans again and again, for as long as it lives.
class Scanning {
 public:
  Scanning() = default;
  ~Scanning() {
    is_done_ = true;
    thread_.join();
  }

 private:
  std::atomic<bool> is_done_ = false;
  std::thread thread_{[this] {
    for (; !is_done_; usleep(10'000)) scan_once();
  }};
};

// Memory between two inaccessible areas.
inline char* fenced(size_t size) {
  constexpr size_t kFence = 64 * KIB;
  auto* pages = static_cast<char*>(
      mmap(nullptr, size + 2 * kFence, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  CHECK(pages != MAP_FAILED && mprotect(pages + kFence, size, PROT_READ | PROT_WRITE) == 0,
        "setup: cannot map memory");
  return pages + kFence;
}
