// What every group shares: case registration, checks, byte patterns and memory readings.
// Nothing here allocates, so the heap holds only what a case puts there.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "platform.h"

#ifdef __cplusplus
extern "C" {
#endif

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)
#define GIB (KIB * MIB)
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

// Keeps a function's own frame and call sites: it is not inlined, cloned or merged.
#if __has_attribute(noipa)
#define OPAQUE __attribute__((noipa))
#else
#define OPAQUE __attribute__((noinline))
#endif

// Keeps otherwise identical functions from being folded into one.
#define DISTINCT(constant) __asm__ volatile("" : : "i"(constant))

struct TestCase {
  const char* name;
  void (*body)(void);
  struct TestCase* next;
};

#define CASE(name)                                            \
  static void case_##name(void);                              \
  __attribute__((constructor)) static void add_##name(void) { \
    static struct TestCase it = {#name, case_##name, 0};      \
    add_case(&it);                                            \
  }                                                           \
  static void case_##name(void)

// A case that finishes without reaching a CHECK fails.
#define CHECK(condition, ...) ((condition) ? note_check() : fail(__VA_ARGS__))

void add_case(struct TestCase* it);
void note_check(void);
__attribute__((noreturn, format(printf, 1, 2))) void fail(const char* format, ...);
// For a case that needs a privilege which the process lacks.
__attribute__((noreturn)) void skip(const char* reason);

// Makes the compiler forget what it knows about a value, and assume that memory was read.
static inline __attribute__((always_inline)) void* hide(void* p) {
  __asm__ volatile("" : "+r"(p) : : "memory");
  return p;
}

static inline __attribute__((always_inline)) size_t hide_size(size_t size) {
  __asm__ volatile("" : "+r"(size));
  return size;
}

static inline bool is_aligned(void* p, size_t alignment) {
  return (uintptr_t)hide(p) % alignment == 0;
}

// For allocations that have to succeed.
static inline __attribute__((always_inline)) void* must(void* p) {
  if (!hide(p)) fail("an allocation that has to succeed returned null");
  return hide(p);
}

// A pattern that depends on the seed and on the offset; any prefix can be verified.
void* paint(void* p, size_t size, uint64_t seed);
bool is_painted(const void* p, size_t size, uint64_t seed);
bool is_zero(const void* p, size_t size);
void touch_pages(void* p, size_t size);

uint64_t next_random(uint64_t* state);
// 1 to 2^max_bits, each power of two about as likely as the next.
size_t random_size(uint64_t* state, unsigned max_bits);

size_t rss(void);
size_t peak_rss(void);
size_t vm_size(void);

// Whether the program was started for this case. It works before main.
bool is_running(const char* name);
bool allocator_defines(const char* symbol);
// Whether CLING_OPTIONS has this text.
bool has_option(const char* text);
// Makes a mode that holds freed objects back until a scan look now. The others do nothing.
void collect(void);
// Zeroed memory that stays shared across fork.
void* shared_memory(size_t size);
// Runs body in a forked child, and fails the case unless the child exits with 0.
void in_child(void (*body)(void));
// Restarts the program with RLIMIT_AS set; returns only once the limit is in force.
void restart_under_address_limit(size_t bytes);

#ifdef __cplusplus
}
#endif
