// What the runtime needs to know of the C library, beyond its standard interface.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>

#include "os/extent.h"
#include "os/platform.h"

// Defines:
//
//   is_single_threaded()   True if no other thread has run beside this one, as far as the runtime
//                          can have noticed. It makes no system call.
//   is_surely_single_threaded()  The same, but false wherever finding out would take a call.
//   loader_state()         The loader's list of modules, or null in a static program.
//   is_part_of_libc(map)   Whether that module is one of the C library's files.
//   kLoaderAddsBias        Whether the loader relocates the entries of a writable dynamic section.
//   kLoaderUsesMalloc      Whether it allocates from the program's malloc, not a heap of its own.
//   kForkKeepsRobustList   Whether a child's thread still lists the parent's robust mutexes.
//   kSignalsOfLibc         How many signals it keeps for itself, from number 32 on.
#include CLING_FOR_LIBC(os, libc.h)

namespace cling::os {

using Segment = ElfW(Phdr);

inline bool is_static_program() { return loader_state() == nullptr; }

// Call it before there is a second thread.
std::span<const Segment> program_segments();

// An address in the code of the file that has libc's malloc, in a program that is not static.
uintptr_t address_in_libc();

// False while libc's own initialiser has yet to run, as it has for a program's .preinit_array.
bool has_libc_started();

// The environment. Unlike `environ` it is there before libc's constructor. May be null.
char** environment();

// Nothing above this address is a frame of the first thread's, and all up to it is readable.
uintptr_t main_stack_top();
// The calling thread's stack, perhaps with a guard at its bottom. Empty if it is not known.
Extent stack_of_later_thread();

// Has the calling thread run `function` if it calls exit, ahead of the exit handlers, where libc
// has a way to. It may allocate.
void call_before_exit_handlers(void (*function)(void*));

// These two are for a destructor that exit runs. The first has `function` called after the other
// modules' destructors, where libc has a way to, and otherwise at once. It may allocate.
void call_after_destructors(void (*function)(void*));
// Flushes the streams, and ends the process with another status than exit was given.
[[noreturn]] void finish_exit_with(int status);

}  // namespace cling::os
