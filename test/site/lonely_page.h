#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <cstring>
#include <initializer_list>

#include "os/extent.h"
#include "os/pages.h"

// One page between two that cannot be read.
class LonelyPage {
 public:
  LonelyPage() : extent_(cling::os::reserve(cling::os::page_size())) {
    if (!cling::os::open(extent_)) __builtin_trap();
  }
  ~LonelyPage() { cling::os::cancel_reservation(extent_); }
  LonelyPage(const LonelyPage&) = delete;
  LonelyPage& operator=(const LonelyPage&) = delete;

  uintptr_t begin() const { return extent_.begin; }
  uintptr_t end() const { return extent_.end; }

  static void write(uintptr_t address, std::initializer_list<uint8_t> bytes) {
    std::memcpy(cling::pointer_to(address), bytes.begin(), bytes.size());
  }

 private:
  cling::Extent extent_;
};
