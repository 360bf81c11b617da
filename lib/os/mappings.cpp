#include "os/mappings.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <array>

#include "os/emulator.h"
#include "os/processor.h"

namespace cling::os {
namespace {

Mapping::Kind kind_of(bool is_shared, uint64_t inode, std::string_view name) {
  using enum Mapping::Kind;
  if (is_shared)
    return name == "/dev/zero (deleted)" || name.starts_with("[anon_shmem:") ? kSharedAnonymous
                                                                             : kOther;
  if (inode != 0) return kPrivateFile;
  // [vdso], [vvar] and [vsyscall].
  return name.starts_with("[v") || name == "[uprobes]" ? kOther : kPrivate;
}

bool set_protection(const Mapping& mapping, int protection) {
  return system_call(SYS_mprotect, mapping.extent.begin, mapping.extent.size(), protection) == 0;
}

}  // namespace

// Not /proc/self, which shows no mapping once the main thread has exited.
MappingList::MappingList(bool detailed, std::span<char> buffer)
    : detailed_(detailed),
      lines_(detailed ? "/proc/thread-self/smaps" : "/proc/thread-self/maps", buffer) {}

std::optional<Mapping> MappingList::next() {
  std::optional<std::string_view> line = lines_.next();
  if (!line) return std::nullopt;
  Mapping mapping;
  const uintptr_t offset = host().offset;
  mapping.extent.begin = std::max(take_number(*line, 16, '-'), offset) - offset;
  mapping.extent.end = std::max(take_number(*line, 16), offset) - offset;
  const std::string_view access = take_field(*line);
  mapping.file_offset = take_number(*line, 16);
  take_field(*line);  // The device.
  const uint64_t inode = take_number(*line, 10);
  mapping.is_shared = access.ends_with('s');
  mapping.kind = kind_of(mapping.is_shared, inode, *line);
  if (!detailed_) mapping.name = *line;
  mapping.readable = access.starts_with('r');
  mapping.protection = (mapping.readable ? PROT_READ : 0) |
                       (access.find('w') != std::string_view::npos ? PROT_WRITE : 0) |
                       (access.find('x') != std::string_view::npos ? PROT_EXEC : 0);
  if (detailed_ && !read_details(mapping)) return std::nullopt;
  return mapping;
}

bool MappingList::read_details(Mapping& mapping) {
  uint64_t private_size = 0;
  uint64_t swapped_size = 0;
  while (std::optional<std::string_view> line = lines_.next()) {
    const std::string_view name = take_field(*line);
    if (name == "Anonymous:" || name.ends_with("_Hugetlb:")) private_size += take_number(*line, 10);
    if (name == "Swap:") swapped_size = take_number(*line, 10);
    if (name != "VmFlags:") continue;
    mapping.private_bytes = (private_size + swapped_size) * kKiB;
    mapping.may_have_swapped_pages = swapped_size != 0;
    return true;
  }
  return false;
}

MadeReadable::MadeReadable(const Mapping& mapping)
    : mapping_(mapping), is_readable_(set_protection(mapping, mapping.protection | PROT_READ)) {}

MadeReadable::~MadeReadable() {
  if (is_readable_) set_protection(mapping_, mapping_.protection);
}

MemoryStatus memory_status() {
  MemoryStatus status;
  std::array<char, 2 * kKiB> text;
  LineReader lines("/proc/thread-self/status", text);
  while (std::optional<std::string_view> line = lines.next()) {
    const std::string_view name = take_field(*line, '\t');
    line->remove_prefix(std::min(line->find_first_not_of(' '), line->size()));
    if (name == "RssAnon:") status.anonymous_bytes = take_number(*line, 10) * kKiB;
    if (name == "VmPTE:") status.page_table_bytes = take_number(*line, 10) * kKiB;
    if (name == "Seccomp:") status.may_be_filtered = *line != "0";
  }
  return status;
}

bool is_swap_in_use() {
  struct sysinfo info{};
  return system_call(SYS_sysinfo, address_of(&info)) != 0 || info.freeswap != info.totalswap;
}

}  // namespace cling::os
