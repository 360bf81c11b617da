// The two seams. What differs by processor lies in folders named x86_64/ and aarch64/, and what
// differs by C library in glibc/ and musl/. The build compiles one of each.
//
// A layer declares what those folders must define. Only what has to be inline needs these macros:
//
//   #include CLING_FOR_PROCESSOR(os, processor.h)   is os/x86_64/processor.h on x86-64
#pragma once

#include <features.h>

#if defined(__x86_64__) && !defined(__ILP32__)
#define CLING_PROCESSOR x86_64
#elif defined(__aarch64__) && defined(__AARCH64EL__) && !defined(__ILP32__)
#define CLING_PROCESSOR aarch64
#else
#error "Cling supports x86-64 and little-endian aarch64"
#endif

// musl has no macro of its own.
#ifdef __GLIBC__
#define CLING_LIBC glibc
#else
#define CLING_LIBC musl
#endif

#define CLING_QUOTE(text) #text
#define CLING_QUOTE_VALUE(macro) CLING_QUOTE(macro)
// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses)
#define CLING_FOR_PROCESSOR(layer, name) CLING_QUOTE_VALUE(layer/CLING_PROCESSOR/name)
#define CLING_FOR_LIBC(layer, name) CLING_QUOTE_VALUE(layer/CLING_LIBC/name)
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on
