// A running process, through /proc. It is not stopped, traced or written to.

#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <ctime>
#include <filesystem>
#include <map>
#include <set>
#include <sstream>

#include "failure.h"
#include "page_map.h"
#include "target.h"

namespace cling::capture {
namespace {

namespace fs = std::filesystem;
using std::string;

// Empty if /proc/PID/status has no such line. The first line is a name, with its newlines escaped.
string field_of(const string& status, const string& name) {
  string value;
  if (const size_t line = status.find('\n' + name + ':'); line != string::npos)
    std::istringstream(status.substr(line + name.size() + 2)) >> value;
  return value;
}

string link_target(const string& path) {
  std::error_code ignored;
  return fs::read_symlink(path, ignored);
}

// That of a thread which still has the memory: the first may have called pthread_exit.
string live_folder(uint64_t pid, const string& name) {
  const string number = std::to_string(pid);
  const File file = File::open("/proc/" + number + "/status");
  if (!file && !fs::exists("/proc/self"))
    throw Failure("capturing needs /proc, which is not mounted");
  if (!file && errno != ENOENT)
    throw Failure("cannot look at " + name + ": " + last_error() + "; try as root");
  if (!file)
    throw Failure("there is no " + name +
                  "; for one in a container, give the ID that ps shows here");
  const string status = file.read_all();
  if (const string group = field_of(status, "Tgid"); !group.empty() && group != number)
    throw Failure(number + " is a thread of process " + group + "; give that ID");
  if (!field_of(status, "VmRSS").empty()) return "/proc/" + number;

  std::error_code ignored;
  for (const fs::path& task : fs::directory_iterator("/proc/" + number + "/task", ignored))
    if (!field_of(File::open(task / "status").read_all(), "VmRSS").empty())
      return "/proc/" + task.filename().string();
  throw Failure(name + (field_of(status, "State") == "Z" || status.empty()
                            ? " has exited, and its memory is gone; --core reads a core file"
                            : " is exiting or is a kernel thread, and has no heap"));
}

string remedy_for_refusal(const string& folder, const string& status) {
  if (geteuid() == 0)
    return "root needs CAP_SYS_PTRACE for this, which a container lacks unless it is started with "
           "--cap-add=SYS_PTRACE; or capture from the host";
  if (field_of(status, "Uid") != std::to_string(geteuid()))
    return "it belongs to another user, so capture as root";
  if (struct stat memory{}; stat((folder + "/mem").c_str(), &memory) == 0 && memory.st_uid == 0)
    return "it is not dumpable, as after a change of user, so capture as root";
  const string scope = File::open("/proc/sys/kernel/yama/ptrace_scope").read_all();
  if (!scope.empty() && scope[0] != '0')
    return "kernel.yama.ptrace_scope is " + scope.substr(0, 1) + ", so capture as root";
  return "this takes a debugger's rights, so capture as root";
}

class Process final : public Target {
 public:
  Process(uint64_t pid, const string& name)
      : folder_(live_folder(pid, name)),
        pages_read_(File::open(folder_ + "/pagemap")),
        pages_counted_(File::open(folder_ + "/pagemap")) {
    const string status = File::open(folder_ + "/status").read_all();
    memory_ = File::open(folder_ + "/mem");
    if (!memory_ && (errno == ENOENT || errno == ESRCH)) throw Failure(name + " has just exited");
    if (!memory_) {
      const string error = last_error();
      throw Failure("cannot read the memory of " + name + ": " + error + "; " +
                    remedy_for_refusal(folder_, status));
    }
    facts_to_fill() = {name,
                       "process",
                       without_deleted(link_target(folder_ + "/exe")),
                       pid,
                       static_cast<uint64_t>(std::time(nullptr)),
                       std::strtoull(field_of(status, "VmRSS").c_str(), nullptr, 10) * kKiB,
                       read_mappings()};
  }

  void read(uintptr_t address, std::span<std::byte> bytes) override {
    std::ranges::fill(bytes, std::byte{0});
    const Extent wanted = Extent::at(address, bytes.size());
    const auto next_page = [&](uintptr_t at) {
      return std::min(wanted.end - 1, at | (pages_read_.page_size() - 1)) + 1;
    };
    for (uintptr_t at = wanted.begin; at < wanted.end;) {
      uintptr_t end = at;
      while (end < wanted.end && is_worth_reading(end)) end = next_page(end);
      const size_t count = end == at ? 0 : memory_.read(at, bytes.subspan(at - address, end - at));
      at = count == 0 ? next_page(at) : at + count;
    }
  }

  bool has_page(uintptr_t address) override { return pages_read_.has_contents(address); }
  bool is_free_to_read(Extent extent) const override { return first_backed(extent) == nullptr; }

  std::optional<size_t> resident_bytes(Extent extent) override {
    return pages_counted_.resident_bytes(extent);
  }

  void refresh() override { pages_read_.forget(); }

  // The kernel gives a path as the reader would see it, or else from the root of its namespace.
  Binary find_binary(const FileMapping& start) override {
    const Backed& mapped = *first_backed(start.extent);
    const auto is_mapped = [&](const File& file) {
      // An overlay may number its files in the upper bits, and the devices need not agree.
      return file && static_cast<uint32_t>(file.status().st_ino ^ mapped.inode) == 0;
    };
    const string root = folder_ + "/root";
    string inside = start.path;
    if (const string top = link_target(root); inside.starts_with(top + '/'))
      inside.erase(0, top.size());

    File theirs = File::open_beneath(root, inside);
    File ours = File::open_beneath("/", start.path);
    const dev_t device = is_mapped(theirs) ? theirs.status().st_dev : mapped.device;
    if (is_mapped(ours) && ours.status().st_dev == device)
      return {std::move(ours), start.path, "", ""};
    if (is_mapped(theirs)) return {std::move(theirs), inside, root, ""};

    std::ostringstream by_address;
    by_address << folder_ << "/map_files/" << std::hex << start.extent.begin << '-'
               << start.extent.end;
    for (const string& link : {folder_ + "/exe", by_address.str()})
      if (File file = File::open_regular(link); is_mapped(file))
        return {std::move(file), start.path, "", link};
    return {File(), start.path, "", ""};
  }

 private:
  // Any mapping but a private, anonymous one.
  struct Backed {
    Extent extent;
    dev_t device;
    uint64_t inode;
    bool is_shared;
  };

  // Gives the starts of the files that are mapped as modules are. Code need not show as such: an
  // emulator only reads it, and some programs move theirs to huge pages.
  std::vector<FileMapping> read_mappings() {
    std::vector<FileMapping> starts;
    std::set<string> segmented;
    std::istringstream lines(File::open(folder_ + "/maps").read_all());
    for (string line; std::getline(lines, line);) {
      FileMapping mapping;
      std::array<char, 5> access{};
      unsigned major = 0;
      unsigned minor = 0;
      uint64_t offset = 0;
      uint64_t inode = 0;
      int length = 0;
      if (std::sscanf(line.c_str(),
                      "%" SCNxPTR "-%" SCNxPTR " %4s %" SCNx64 " %x:%x %" SCNu64 " %n",
                      &mapping.extent.begin, &mapping.extent.end, access.data(), &offset, &major,
                      &minor, &inode, &length) != 7 ||
          inode == 0)
        continue;
      const bool is_shared = access[3] != 'p';
      backed_[mapping.extent.end] = {mapping.extent, makedev(major, minor), inode, is_shared};
      if (is_shared) continue;
      mapping.path = without_deleted(line.substr(length));
      if (access[2] == 'x' || offset != 0) segmented.insert(mapping.path);
      if (offset == 0) starts.push_back(mapping);
    }
    std::erase_if(starts,
                  [&](const FileMapping& start) { return !segmented.contains(start.path); });
    return starts;
  }

  const Backed* first_backed(Extent extent) const {
    const auto found = backed_.upper_bound(extent.begin);
    return found != backed_.end() && found->second.extent.begin < extent.end ? &found->second
                                                                             : nullptr;
  }

  // An untouched page holds zeroes, and to read it would map it. None of Cling's state is in shared
  // memory, which may be a device's.
  bool is_worth_reading(uintptr_t address) {
    const Backed* backed = first_backed(Extent::at(address, 1));
    return backed != nullptr ? !backed->is_shared : pages_read_.has_contents(address);
  }

  const string folder_;
  // Two, since the meta-heap is read while the heap's pages are counted.
  PageMap pages_read_;
  PageMap pages_counted_;
  File memory_;
  // By their ends.
  std::map<uintptr_t, Backed> backed_;
};

}  // namespace

std::unique_ptr<Target> open_process(uint64_t pid) {
  return std::make_unique<Process>(pid, "process " + std::to_string(pid));
}

}  // namespace cling::capture
