// How a process tells `cling-run --check` that Cling serves its malloc.
//
// The module that holds the runtime carries an ELF note, which survives stripping and static
// linking. The note's payload is the distance from that payload to a Marker. A launcher may meet
// another version of the library, so a change to this layout needs a new note type.

#pragma once

#include <array>
#include <cstdint>

// Macros, since the note is written in assembly.
#define CLING_NOTE_NAME "Cling"
#define CLING_NOTE_TYPE 1
// The same for a Layout: see support/layout.h. Version 1.0 has no such note.
#define CLING_LAYOUT_NOTE_TYPE 2

namespace cling {

using MarkerDistance = int32_t;

struct Marker {
  // This marker's address once its runtime serves the process's malloc, and zero otherwise. A
  // program that merely maps or copies the library's file cannot have this right by accident.
  uint64_t own_address;
  std::array<char, 24> mode;  // Padded with zeroes.
};

}  // namespace cling
