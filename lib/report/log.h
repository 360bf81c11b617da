// Where records go: the file of the option `log`, or standard error.
//
// A record looks the path up anew, which follows a rotation. One descriptor is kept beside that,
// for a process that can no longer open the file, and is checked before each use.
#pragma once

#include <string_view>

#include "support/text.h"

namespace cling::report::log {

bool is_on();

// Notes what a daemon is about to change: its folder, its root and its standard error.
void start();
// Makes sure that the kept descriptor is open, and this process's own. Does nothing without `log`.
// Returns 0, or the number of the error.
int keep_open();
// Removes this process's own file if it is empty, so that %p leaves none for each clean run.
void finish();

// With one write. `process` stands for %p. Returns 0, or the number of the error.
int append(std::string_view text, unsigned process);

// Prints as the path and what is wrong with it.
struct Problem {
  int error;
  unsigned process;
};
Text& operator<<(Text& out, Problem problem);

// False if the descriptor looks like a file or socket that the program has opened for itself.
bool is_standard_error(int descriptor);

}  // namespace cling::report::log
