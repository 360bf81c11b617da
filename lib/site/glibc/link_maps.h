// Finds modules on glibc 2.28 to 2.34, by following the loader's list without the loader's lock.
//
// That is safe because the loader frees its link_maps through us. Each is watched before it is
// read, and its free then waits for our lock. A module itself may be unmapped at any time, so none
// is read but the one that holds the address in question.
#pragma once

#include <cstdint>
#include <optional>

#include "os/lock.h"
#include "site/loaded.h"

namespace cling::site::link_maps {

// The modules that are loaded now count as there for good. Without this call the rest do nothing.
void start();

std::optional<Loaded> find(uintptr_t address);

void note_release(const void* pointer);

// Leaves only the program and our own module, for a process whose link_maps are not our objects.
void forget_others();

// Guards the modules from dlopen.
os::Lock& lock();

}  // namespace cling::site::link_maps
