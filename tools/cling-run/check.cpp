#include "check.h"

#include <sys/types.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cinttypes>
#include <cstdio>
#include <fstream>
#include <vector>

#include "api/marker_format.h"
#include "elf_image.h"
#include "weak_options.h"

namespace cling::run {
namespace {

pid_t parse_pid(std::string_view text) {
  pid_t pid = 0;
  auto [end, error] = std::from_chars(text.begin(), text.end(), pid);
  if (error != std::errc() || end != text.end() || pid <= 0) {
    throw Failure(Status::kCannotCheck,
                  "--check needs one process ID, not '" + std::string(text) + "'");
  }
  return pid;
}

[[noreturn]] void fail_to_inspect(pid_t pid) {
  std::string process = "process " + std::to_string(pid);
  if (errno == ENOENT) {
    throw Failure(Status::kCannotCheck, access("/proc/self", F_OK) == 0
                                            ? "there is no " + process
                                            : "--check needs /proc, which is not mounted");
  }
  if (errno == ESRCH) {
    throw Failure(Status::kCannotCheck, process + " has exited or is a kernel thread");
  }
  throw Failure(Status::kCannotCheck, "cannot read the memory of " + process + ": " + last_error() +
                                          "; this takes a debugger's rights, so try as root");
}

// Where a module may start: each private, readable mapping of the start of a file.
std::vector<uint64_t> module_starts(std::ifstream& maps) {
  std::vector<uint64_t> starts;
  for (std::string line; std::getline(maps, line);) {
    uint64_t start = 0;
    uint64_t offset = 0;
    uint64_t inode = 0;
    int fields = std::sscanf(line.c_str(), "%" SCNx64 "-%*x r%*2cp %" SCNx64 " %*s %" SCNu64,
                             &start, &offset, &inode);
    if (fields == 3 && offset == 0 && inode != 0) starts.push_back(start);
  }
  return starts;
}

}  // namespace

// Only memory is read: the files may have been upgraded since, or be in another container.
Status check_process(std::string_view pid_text) {
  pid_t pid = parse_pid(pid_text);
  std::filesystem::path folder = "/proc/" + std::to_string(pid);
  File memory(folder / "mem");
  if (!memory.is_open()) fail_to_inspect(pid);
  std::ifstream maps(folder / "maps");
  if (!maps) fail_to_inspect(pid);

  const char* reason = "Cling is not loaded";
  for (uint64_t start : module_starts(maps)) {
    auto image = ElfImage::in_memory(memory, start);
    auto address = image ? image->marker_address() : std::nullopt;
    if (!address) continue;
    auto marker = memory.read<Marker>(*address);
    if (marker && marker->own_address == *address) {
      const std::string mode(marker->mode.begin(), std::ranges::find(marker->mode, '\0'));
      std::printf("process %d: malloc is Cling's, mode %s\n", pid, mode.c_str());
      if (auto layout = image->layout_address())
        for (const std::string& weakness : weak_options(memory, *layout, mode))
          std::printf("process %d: weakened by %s\n", pid, weakness.c_str());
      return Status::kProtected;
    }
    reason = "Cling is loaded, but another module's malloc comes first";
  }
  std::printf("process %d: malloc is not Cling's: %s\n", pid, reason);
  return Status::kUnprotected;
}

}  // namespace cling::run
