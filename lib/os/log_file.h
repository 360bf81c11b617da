// A file that reports are appended to, in a process that may close any descriptor, open another
// file under its number, or run with more privilege than whoever can write the folder.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace cling::os {

// What tells one open file from another that has taken its number.
struct FileFacts {
  bool is_same_file(const FileFacts& other) const {
    return device == other.device && inode == other.inode;
  }

  uint64_t device, inode, links;
  uint32_t mode;
  // As F_GETFL gives them.
  long flags;
  bool closes_on_exec;
};

std::optional<FileFacts> facts_of(int descriptor);

// It changes with a chroot or another mount namespace. Zero if it is not known.
uint64_t root_identity();

// Opens an absolute path, which ends with a NUL, to append to it. Returns the descriptor or the
// negated error number: ELOOP for a symbolic link anywhere on the way, EMLINK for a hard link.
int open_log(std::span<char> path);
// Removes the file, if the path still leads to it and it is empty.
void remove_empty_log(std::span<char> path, const FileFacts& facts);

// Moves a descriptor away from the low numbers that a program expects to get next.
int move_out_of_the_way(int descriptor);
void close_descriptor(int descriptor);

// Waits for up to a second.
bool becomes_writable(int descriptor);
// As write_all(), but it waits that long for a descriptor that does not block. The caller has
// blocked SIGPIPE and SIGXFSZ, and this takes back the one that a failed write raises.
int write_or_give_up(int descriptor, std::string_view text);

}  // namespace cling::os
