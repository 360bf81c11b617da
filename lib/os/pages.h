// Address space and physical pages. Everything here keeps to the system calls that glibc's malloc
// makes, because a seccomp filter can arrive at any time and kills for a call that it does not
// know.
#pragma once

#include <cstddef>

#include "os/extent.h"

namespace cling::os {

size_t page_size();
// For start-up: page_size() no longer asks libc.
void settle_page_size();

// Inaccessible addresses between two guard pages, or an empty extent. The guards also keep the
// kernel from merging reservations into one mapping, which fork refuses once it outgrows memory.
// The lower guard is at `hint` if there is room there.
Extent reserve(size_t size, size_t alignment = 1, uintptr_t hint = 0);

// Where the kernel has put the dynamic loader, or zero.
uintptr_t loader_address();

// All that reserve() mapped for it.
Extent with_guards(Extent reservation);

// Lets the kernel give these addresses to anyone. It may refuse to split a mapping.
bool unmap(Extent pages);

// Gives up a reservation, guards included, of which no address was ever used.
void cancel_reservation(Extent reservation);

// Makes reserved pages readable and writable. The kernel's overcommit policy may refuse.
[[nodiscard]] bool open(Extent pages);

// Whether the kernel might give `size` usable bytes at this alignment once `spare` bytes have been
// unmapped. It finds out by asking for the difference.
bool could_map_after_unmapping(size_t size, size_t alignment, size_t spare);

// Changes what else may be done with readable pages that belong to a loaded module.
struct Permissions {
  bool write;
  bool execute;
  // The module's PT_GNU_PROPERTY, by which its code keeps the checks on branches that it had.
  Extent properties = {};
};
bool protect(Extent pages, Permissions permissions);
// The flags that mprotect needs for that. Each processor's folder defines it.
unsigned protection_for_branches(Extent properties);

// Returns the physical pages that lie wholly within `extent` and keeps the addresses. True only if
// all of `extent` now reads as zero: before Linux 5.18, locked pages stay as they are.
bool discard(Extent extent);

// Whether mlock or mlockall applies to the first of these pages, which it may discard.
bool is_locked(Extent pages);

// Hints that a kernel or a sandbox may refuse; pages then arrive one fault at a time.
void populate(Extent extent);
void allow_huge_pages(Extent pages);
void forbid_huge_pages(Extent pages);
// Makes small pages of the huge one that holds `page`, unless it is locked or a fork shares it.
void split_huge_page(uintptr_t page);

// Moves whole huge pages' worth of pages over those at `target`, and leaves both mapped. On failure
// `source` is intact: it may span two mappings or be locked, or the kernel be older than 5.7.
[[nodiscard]] bool move_pages(uintptr_t target, Extent source);

// Whether such a move can work at all. It would unlock locked pages, and an emulator would forget
// that the source stays.
bool can_move_pages(Extent source);
// The two halves of a move, for any whole pages. The first takes them to addresses of the kernel's
// choice, or gives an empty extent. If the second fails, they are still there.
Extent detach_pages(Extent source);
[[nodiscard]] bool attach_pages(uintptr_t target, Extent detached);
// Undoes MADV_DONTFORK.
[[nodiscard]] bool keep_on_fork(Extent pages);

// Whether a load from `address` would succeed now. Execute-only pages fail.
bool is_readable(uintptr_t address);
// The same for a store. It changes nothing.
bool is_writable(uintptr_t address);
// Whether the 16 bytes here can be read, and hold more than zeroes and small numbers. It is safe
// whatever other threads do to them.
bool holds_data(uintptr_t address);

}  // namespace cling::os
