// What the cases of the hardened mode and of zero_on_free share.
#pragma once

#include <cstdlib>
#include <initializer_list>
#include <span>

#include "support/callback.h"
#include "support/case.h"

using Sizes = std::initializer_list<size_t>;

inline constexpr size_t kPage = 4 * KIB;
// From this size on, an object has a guard page.
inline constexpr size_t kBig = 256 * KIB;

// Every object of these comes from one site.
size_t allocate_each(std::span<char*> objects, size_t size);
char* allocate(size_t size);

// Runs `body` in a child, where a report that starts with `start` must stop it. Returns the report.
const char* expect_report(const char* start, cling::Callback<void()> body);
void expect_in(const char* report, const char* format, ...) __attribute__((format(printf, 2, 3)));

bool is_readable(const void* address);
size_t mapping_count();

inline void write_byte(char* address, char value = 0) {
  *static_cast<volatile char*>(hide(address)) = value;
}
inline char read_byte(char* address) { return *static_cast<volatile char*>(hide(address)); }

// These run the case again from the start, and return only once their condition holds.
void restart_with_option(const char* option);
void restart_without_guard_regions();

// A second case runs where the kernel refuses guard regions, as one before Linux 6.13 does.
#define CASE_ON_BOTH_KERNELS(name)     \
  static void name();                  \
  CASE(name) { name(); }               \
  CASE(name##_without_guard_regions) { \
    restart_without_guard_regions();   \
    name();                            \
  }                                    \
  static void name()
