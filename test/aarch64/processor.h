#pragma once

#include <stdint.h>
#include <sys/auxv.h>

static inline void* tagged(const void* pointer) {
  return (void*)((uintptr_t)pointer | (uintptr_t)0xa5 << 56);
}

static inline int has_sve(void) { return getauxval(AT_HWCAP) >> 22 & 1; }
static inline int has_signatures(void) { return getauxval(AT_HWCAP) >> 30 & 1; }
static inline int has_memory_tags(void) { return getauxval(AT_HWCAP2) >> 18 & 1; }
