#include "os/log_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <cerrno>
#include <csignal>
#include <ctime>
#include <utility>

#include "os/extent.h"
#include "os/processor.h"

namespace cling::os {
namespace {

using Status = struct stat;

constexpr auto kHere = static_cast<uintptr_t>(AT_FDCWD);

long look_at(uintptr_t folder, const char* name, Status& status) {
  return system_call(SYS_newfstatat, folder, address_of(name), address_of(&status),
                     AT_SYMLINK_NOFOLLOW);
}

long open_folder(uintptr_t parent, const char* name) {
  const long folder = system_call(SYS_openat, parent, address_of(name),
                                  O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  Status status{};
  const bool is_link =
      folder == -ENOTDIR && look_at(parent, name, status) == 0 && S_ISLNK(status.st_mode);
  return is_link ? -ELOOP : folder;
}

// O_NOFOLLOW holds only for a path's last name, so this takes one name at a time.
template <class Action>
long in_folder_of(std::span<char> path, Action action) {
  long folder = open_folder(kHere, "/");
  auto name = path.begin();
  for (auto end = name; folder >= 0 && *end != '\0'; ++end) {
    if (*end != '/') continue;
    if (end != name) {
      *end = '\0';
      const long parent = std::exchange(folder, open_folder(folder, &*name));
      *end = '/';
      system_call(SYS_close, parent);
    }
    name = end + 1;
  }
  if (folder < 0) return folder;
  const long result = *name == '\0' ? -EISDIR : action(folder, &*name);
  system_call(SYS_close, folder);
  return result;
}

void take_back(int signal) {
  const uint64_t set = uint64_t{1} << (signal - 1);
  constexpr timespec kNoTime{};
  system_call(SYS_rt_sigtimedwait, address_of(&set), 0, address_of(&kNoTime), sizeof set);
}

}  // namespace

std::optional<FileFacts> facts_of(int descriptor) {
  Status status{};
  if (system_call(SYS_newfstatat, descriptor, address_of(""), address_of(&status), AT_EMPTY_PATH) !=
      0)
    return std::nullopt;
  return FileFacts{status.st_dev,
                   status.st_ino,
                   status.st_nlink,
                   status.st_mode,
                   system_call(SYS_fcntl, descriptor, F_GETFL),
                   system_call(SYS_fcntl, descriptor, F_GETFD) == FD_CLOEXEC};
}

uint64_t root_identity() {
  Status status{};
  return look_at(kHere, "/", status) == 0 ? status.st_dev << 32 ^ status.st_ino : 0;
}

int open_log(std::span<char> path) {
  // Without O_NONBLOCK, a named pipe that nobody reads would hang the process.
  constexpr uintptr_t kFlags =
      O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
  const auto file = static_cast<int>(in_folder_of(path, [](long folder, const char* name) {
    // A report has addresses, which are not for other users.
    return system_call(SYS_openat, folder, address_of(name), kFlags, 0640);
  }));
  if (file < 0) return file;
  const std::optional<FileFacts> facts = facts_of(file);
  const int error = !facts ? EPERM : facts->links > 1 ? EMLINK : S_ISBLK(facts->mode) ? ENODEV : 0;
  if (error == 0) return file;
  close_descriptor(file);
  return -error;
}

void remove_empty_log(std::span<char> path, const FileFacts& facts) {
  in_folder_of(path, [&](long folder, const char* name) {
    Status status{};
    const bool is_there = look_at(folder, name, status) == 0 && status.st_dev == facts.device &&
                          status.st_ino == facts.inode && status.st_size == 0;
    return is_there ? system_call(SYS_unlinkat, folder, address_of(name), 0) : 0;
  });
}

int move_out_of_the_way(int descriptor) {
  // The limit on descriptors may be low.
  for (const int lowest : {1000, 250, 60, 3}) {
    if (descriptor >= lowest) break;
    const long moved = system_call(SYS_fcntl, descriptor, F_DUPFD_CLOEXEC, lowest);
    if (moved < 0) continue;
    close_descriptor(descriptor);
    return static_cast<int>(moved);
  }
  return descriptor;
}

void close_descriptor(int descriptor) { system_call(SYS_close, descriptor); }

int write_or_give_up(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const long written = system_call(SYS_write, descriptor, address_of(text.data()), text.size());
    if (written > 0) text.remove_prefix(static_cast<size_t>(written));
    if (written > 0 || written == -EINTR) continue;
    if (written == -EPIPE || written == -EFBIG) take_back(written == -EPIPE ? SIGPIPE : SIGXFSZ);
    if (written != -EAGAIN) return written == 0 ? EIO : static_cast<int>(-written);
    if (!becomes_writable(descriptor)) return EAGAIN;
  }
  return 0;
}

bool becomes_writable(int descriptor) {
  pollfd wanted{descriptor, POLLOUT, 0};
  timespec patience{1, 0};
  return system_call(SYS_ppoll, address_of(&wanted), 1, address_of(&patience)) > 0;
}

}  // namespace cling::os
