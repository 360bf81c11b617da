// A core file, from the kernel or from gdb.

#include <algorithm>
#include <array>
#include <map>

#include "elf_parts.h"
#include "failure.h"
#include "os/processor.h"
#include "target.h"

namespace cling::capture {
namespace {

using std::string;
using std::string_view;

// Notes take a few KiB for each thread.
constexpr size_t kMostNoteBytes = 1024 * kMiB;
constexpr size_t kMostSegments = size_t{1} << 22;
// In an elf_prpsinfo, on both processors.
constexpr size_t kPidOffset = 24;

void refuse_if_compressed(const string& path, string_view start) {
  struct Format {
    string_view magic;
    const char* program;
  };
  constexpr std::array<Format, 5> kFormats{{{"\x28\xb5\x2f\xfd", "zstd"},
                                            {"\x04\x22\x4d\x18", "lz4"},
                                            {"\xfd\x37zXZ", "xz"},
                                            {"\x1f\x8b", "gzip"},
                                            {"BZh", "bzip2"}}};
  for (const auto& [magic, program] : kFormats)
    if (start.starts_with(magic))
      throw Failure(path + " is compressed; unpack it with `" + program +
                    " -d`, or get it from `coredumpctl dump -o FILE`");
}

class Core final : public Target {
 public:
  explicit Core(const string& path) : path_(path), file_(File::open(path)) {
    if (!file_) throw Failure("cannot open " + path + ": " + last_error());
    const struct stat status = file_.status();
    if (!S_ISREG(status.st_mode))
      throw Failure(path + " is not a regular file; a core from a pipe must be saved first");
    size_ = status.st_size;
    facts_to_fill().name = "the process of " + path;
    facts_to_fill().source = "core";
    facts_to_fill().time = std::max<time_t>(status.st_mtime, 0);

    size_t note_bytes = 0;
    for (const Elf64_Phdr& segment : read_segments()) {
      if (segment.p_filesz == 0) continue;
      require(segment.p_offset, segment.p_filesz);
      if (segment.p_type == PT_LOAD)
        pieces_[segment.p_vaddr + segment.p_filesz] = {segment.p_vaddr, segment.p_offset};
      if (segment.p_type != PT_NOTE) continue;
      if ((note_bytes += segment.p_filesz) > kMostNoteBytes) fail_as_damaged();
      read_notes(text_at(segment.p_offset, segment.p_filesz));
    }
    if (facts().module_starts.empty())
      throw Failure(path +
                    " lacks the list of mapped files, as a core from an emulator does; take "
                    "one from the kernel or with gcore");
  }

  void read(uintptr_t address, std::span<std::byte> bytes) override {
    std::ranges::fill(bytes, std::byte{0});
    const Extent wanted = Extent::at(address, bytes.size());
    for (auto it = pieces_.upper_bound(address); it != pieces_.end(); ++it) {
      const Extent part = Extent{it->second.address, it->first}.within(wanted);
      if (part.empty()) break;
      file_.read(it->second.offset + (part.begin - it->second.address),
                 bytes.subspan(part.begin - address, part.size()));
    }
  }

  bool has_page(uintptr_t address) override {
    const auto found = pieces_.upper_bound(address);
    return found != pieces_.end() && found->second.address <= address;
  }

  bool is_free_to_read(Extent /*extent*/) const override { return true; }
  std::optional<size_t> resident_bytes(Extent /*extent*/) override { return std::nullopt; }

  // A core has each module's first page, with its build ID, unless coredump_filter says otherwise.
  Binary find_binary(const FileMapping& start) override {
    std::array<std::byte, os::kSmallestPageSize> dumped{};
    std::array<std::byte, os::kSmallestPageSize> stored{};
    File file = File::open_regular(start.path);
    read(start.extent.begin, dumped);
    file.read(0, stored);
    if (has_page(start.extent.begin) && dumped != stored) file = File();
    return {std::move(file), start.path, "", ""};
  }

 private:
  struct Piece {
    uintptr_t address;
    uint64_t offset;
  };

  [[noreturn]] void fail_as_damaged() const {
    throw Failure(path_ + " is damaged: its headers are not those of a core file");
  }

  void require(uint64_t offset, uint64_t size) const {
    if (offset > size_ || size > size_ - offset)
      throw Failure(
          path_ + " is cut short at " + std::to_string(size_) +
          " bytes; see `ulimit -c`, the limits in coredump.conf and the space on its disk");
  }

  string text_at(uint64_t offset, size_t size) const {
    string text(size, '\0');
    text.resize(file_.read(offset, std::as_writable_bytes(std::span(text))));
    return text;
  }

  std::vector<Elf64_Phdr> read_segments() const {
    const string start = text_at(0, sizeof(Elf64_Ehdr));
    if (start.empty()) throw Failure(path_ + " is empty, so it is not a core file");
    refuse_if_compressed(path_, start);
    const auto header = value_at<Elf64_Ehdr>(start, 0);
    if (!is_elf(header) || header.e_type != ET_CORE) throw Failure(path_ + " is not a core file");
    require(0, sizeof header);
    if (const string processor(processor_of(header)); processor != kOwnProcessor)
      throw Failure(path_ + " is from " + processor + "; read it with a cling-report for that one");
    size_t count = header.e_phnum;
    if (count == PN_XNUM) {
      require(header.e_shoff, sizeof(Elf64_Shdr));
      count = value_at<Elf64_Shdr>(text_at(header.e_shoff, sizeof(Elf64_Shdr)), 0).sh_info;
    }
    if (count > kMostSegments || header.e_phentsize != sizeof(Elf64_Phdr)) fail_as_damaged();
    require(header.e_phoff, count * sizeof(Elf64_Phdr));
    std::vector<Elf64_Phdr> segments(count);
    file_.read(header.e_phoff, std::as_writable_bytes(std::span(segments)));
    return segments;
  }

  void read_notes(string_view notes) {
    uintptr_t program_headers = 0;
    for_each_note(notes, 4, [&](string_view owner, uint32_t type, string_view payload) {
      if (owner != "CORE") return;
      if (type == NT_PRPSINFO) facts_to_fill().pid = value_at<uint32_t>(payload, kPidOffset);
      if (type == NT_FILE) read_files(payload);
      for (size_t at = 0; type == NT_AUXV && at < payload.size(); at += sizeof(Elf64_auxv_t))
        if (const auto entry = value_at<Elf64_auxv_t>(payload, at); entry.a_type == AT_PHDR)
          program_headers = entry.a_un.a_val;
    });
    for (const FileMapping& start : facts().module_starts)
      if (start.extent.contains(program_headers)) facts_to_fill().program = start.path;
  }

  // A count, a page size, an entry for each mapping, and then their paths.
  void read_files(string_view list) {
    struct Entry {
      Extent extent;
      uint64_t first_page;
    };
    constexpr size_t kHead = 2 * sizeof(uint64_t);
    const auto count = value_at<uint64_t>(list, 0);
    if (list.size() < kHead || count > (list.size() - kHead) / sizeof(Entry)) fail_as_damaged();
    string_view paths = list.substr(kHead + count * sizeof(Entry));
    for (size_t index = 0; index < count && !paths.empty(); ++index) {
      const string_view path = paths.substr(0, paths.find('\0'));
      paths.remove_prefix(std::min(paths.size(), path.size() + 1));
      const auto entry = value_at<Entry>(list, kHead + index * sizeof(Entry));
      if (entry.first_page == 0)
        facts_to_fill().module_starts.push_back({entry.extent, without_deleted(string(path))});
    }
  }

  const string path_;
  const File file_;
  uint64_t size_ = 0;
  // The memory that the file holds, by where each piece ends.
  std::map<uintptr_t, Piece> pieces_;
};

}  // namespace

std::unique_ptr<Target> open_core(const string& path) { return std::make_unique<Core>(path); }

}  // namespace cling::capture
