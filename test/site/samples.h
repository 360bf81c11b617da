// Machine code to be read and never run.
#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <cstring>
#include <initializer_list>

#include "os/extent.h"
#include "os/pages.h"

// The return address of a call between two runs of assembly, in Intel's syntax.
#define AROUND_CALL(before, after)                                \
  [] {                                                            \
    uintptr_t address = 0;                                        \
    asm(".pushsection .text.samples, \"ax\"; .fill 64, 1, 0xcc\n" \
        ".intel_syntax noprefix\n" before "; call rbx; 9: " after \
        "; int3\n"                                                \
        ".att_syntax; .popsection; lea 9b(%%rip), %0"             \
        : "=r"(address));                                         \
    return address;                                               \
  }()
#define BEFORE_CALL(code) AROUND_CALL(code, "")
#define AFTER_CALL(code) AROUND_CALL("", code)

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
