// A running process or a core file. Nothing that comes from one is trusted.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "file.h"
#include "os/extent.h"

namespace cling::capture {

// A private mapping of the start of a file.
struct FileMapping {
  Extent extent;
  std::string path;
};

// A module's file, and where another program can find it.
struct Binary {
  File file;
  std::string path;
  // The folder in which `path` starts, if that is not the reader's root.
  std::string root;
  // A link of /proc to the file, if `path` no longer leads there.
  std::string link;
};

class Target {
 public:
  struct Facts {
    // For messages, as in "process 7".
    std::string name;
    std::string source;
    std::string program;
    uint64_t pid = 0;
    uint64_t time = 0;
    std::optional<uint64_t> resident_bytes;
    // The mappings that may be a module's first, by address.
    std::vector<FileMapping> module_starts;
  };

  virtual ~Target() = default;

  const Facts& facts() const { return facts_; }

  // What is not there reads as zeroes. These two do not allocate.
  virtual void read(uintptr_t address, std::span<std::byte> bytes) = 0;
  // Whether the target has this page, so that to read it costs the target nothing.
  virtual bool has_page(uintptr_t address) = 0;
  // Whether to read all of this costs the target nothing.
  virtual bool is_free_to_read(Extent extent) const = 0;
  // How much of it counts toward RSS. Nothing if that cannot be known.
  virtual std::optional<size_t> resident_bytes(Extent extent) = 0;
  // Later reads see what has changed since earlier ones.
  virtual void refresh() {}

  // Its `file` is closed if the one that is mapped cannot be found.
  virtual Binary find_binary(const FileMapping& start) = 0;

 protected:
  Facts& facts_to_fill() { return facts_; }

 private:
  Facts facts_;
};

// Both throw a Failure.
std::unique_ptr<Target> open_process(uint64_t pid);
std::unique_ptr<Target> open_core(const std::string& path);

// The kernel adds this to the path of a file that has been replaced or removed.
inline std::string without_deleted(std::string path) {
  constexpr std::string_view kMark = " (deleted)";
  if (path.ends_with(kMark)) path.resize(path.size() - kMark.size());
  return path;
}

}  // namespace cling::capture
