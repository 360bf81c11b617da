// What the runtime needs from the processor, apart from reading code (site/) and from a thread's
// registers (context.h). Each processor's folder defines what is declared here, and these:
//
//   CLING_LARGEST_PAGE_SIZE
//   kCacheLineSize
//   kAddressBits   The kernel maps nothing higher unless a program asks for such an address.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "os/platform.h"

namespace cling::os {

// Protection never changes within this. The size in use is page_size().
inline constexpr size_t kSmallestPageSize = 4096;
// Where pages have the smallest size.
inline constexpr size_t kHugePageSize = size_t{2} << 20;

inline void relax();

// Starts to fetch a cache line that is about to be written. The address need not be mapped.
inline void prefetch_for_write(const void* address);

// Sets bit `index` modulo 64, and returns whether it was set already. Not atomic.
inline bool set_bit(uint64_t& bits, size_t index);

// Clears the lowest bit of `bits`, which has one, and returns its index.
inline uint32_t take_lowest_bit(uint64_t& bits);

// Subtracts one, and returns whether that leaves nothing.
inline bool count_down(int64_t& count);

// A relaxed load and a comparison. The compiler moves no access to memory across it.
inline bool holds(const std::atomic<uint64_t>& word, uint64_t value);

// What a load or a store through `pointer` touches: the processor may ignore some of its bits.
inline uintptr_t without_tag(uintptr_t pointer);

// What `word` points to, if it is a pointer that may have a tag or a signature.
inline uintptr_t address_in(uintptr_t word);

// The thread pointer. Unique among live threads, and unchanged in the child of a fork.
inline uintptr_t thread_identity();

// Needs no system call.
inline uint64_t cycle_count();

// Returns the result, or the negated error number. Unlike libc's wrappers it leaves errno alone,
// is no cancellation point, and cannot be interposed by code that allocates.
inline long system_call(long number, uintptr_t first = 0, uintptr_t second = 0, uintptr_t third = 0,
                        uintptr_t fourth = 0, uintptr_t fifth = 0, uintptr_t sixth = 0);

// FUTEX_WAIT_PRIVATE and FUTEX_WAKE_PRIVATE, which only the kernel's own headers have.
inline constexpr int kFutexWait = 128;
inline constexpr int kFutexWake = 129;

}  // namespace cling::os

#include CLING_FOR_PROCESSOR(os, processor.h)
