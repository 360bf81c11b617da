// Files and descriptors for statistics and profiles. The default path uses none of this.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace cling::os {

// The absolute path, stored in `buffer`; empty if there is none.
std::string_view working_directory(std::span<char> buffer);

// Opens a file for writing and empties it, once any other process that writes it has finished.
// Returns the descriptor, or the negated error number.
int create_output(const char* path);

// Returns 0, or the number of an error that the file system held back.
int close_output(int descriptor);

// Another descriptor for the same file, or a negative number.
int duplicate(int descriptor);

// While it lives, a write by this thread to a closed pipe or past the limit on file sizes fails
// with an error, where it would otherwise kill the process.
class [[nodiscard]] HarmlessWrites {
 public:
  HarmlessWrites();
  ~HarmlessWrites();
  HarmlessWrites(const HarmlessWrites&) = delete;
  HarmlessWrites& operator=(const HarmlessWrites&) = delete;

 private:
  uint64_t old_mask_ = 0;
};

}  // namespace cling::os
