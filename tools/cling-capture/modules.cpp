#include "modules.h"

#include <algorithm>

#include "api/marker_format.h"
#include "elf_parts.h"
#include "os/processor.h"

namespace cling::capture {
namespace {

using std::string;
using std::string_view;

constexpr size_t kMostSegments = 256;
constexpr size_t kLargestTable = 64 * kKiB;
constexpr size_t kMostNameBytes = 64 * kMiB;
constexpr size_t kLargestModule = 64 * kKiB * kMiB;
constexpr uint32_t kGoBuildId = 4;

// From the file if there is one, since the target need not have these pages.
string read_part(Target& target, const Module& module, uint64_t offset, uintptr_t address,
                 size_t size) {
  string part(size, '\0');
  const std::span bytes = std::as_writable_bytes(std::span(part));
  if (module.binary.file)
    module.binary.file.read(offset, bytes);
  else
    target.read(address, bytes);
  return part;
}

string read_segment(Target& target, const Module& module, const Elf64_Phdr& segment) {
  return read_part(target, module, segment.p_offset, module.load_bias + segment.p_vaddr,
                   std::min(segment.p_filesz, kLargestTable));
}

void read_notes(Target& target, Module& module, const Elf64_Phdr& segment) {
  const string notes = read_segment(target, module, segment);
  const auto visit = [&](string_view owner, uint32_t type, string_view payload) {
    if (owner == ELF_NOTE_GNU && type == NT_GNU_BUILD_ID) module.build_id = payload;
    if (owner == "Go" && type == kGoBuildId) module.has_go_code = true;
    if (owner != CLING_NOTE_NAME) return;
    const uintptr_t address = module.load_bias + segment.p_vaddr + (payload.data() - notes.data()) +
                              value_at<MarkerDistance>(payload, 0);
    if (type == CLING_NOTE_TYPE) module.marker = address;
    if (type == CLING_LAYOUT_NOTE_TYPE) module.layout = address;
  };
  for_each_note(notes, segment.p_align == 8 ? 8 : 4, visit);
}

// The runtime knows this only of the modules that were there at its start.
bool names_refcount_symbol(Target& target, const Module& module) {
  const Elf64_Phdr* dynamic = module.segment(PT_DYNAMIC);
  if (dynamic == nullptr || !module.binary.file || module.marker != 0) return false;
  const string entries = read_segment(target, module, *dynamic);
  uint64_t table = 0;
  uint64_t size = 0;
  for (size_t at = 0; at < entries.size(); at += sizeof(Elf64_Dyn)) {
    const auto entry = value_at<Elf64_Dyn>(entries, at);
    if (entry.d_tag == DT_STRTAB) table = entry.d_un.d_ptr;
    if (entry.d_tag == DT_STRSZ) size = std::min(entry.d_un.d_val, kMostNameBytes);
  }
  for (const Elf64_Phdr& segment : module.segments) {
    if (segment.p_type != PT_LOAD || table - segment.p_vaddr >= segment.p_filesz) continue;
    const string names =
        read_part(target, module, segment.p_offset + table - segment.p_vaddr, 0, size);
    constexpr string_view kSymbol = "__cling_v1_refcount_module";
    return memmem(names.data(), names.size(), kSymbol.data(), kSymbol.size()) != nullptr;
  }
  return false;
}

std::optional<Module> read_module(Target& target, const FileMapping& start) {
  Module module;
  module.binary = target.find_binary(start);
  module.is_program = start.path == target.facts().program;
  const auto read_at = [&](uint64_t offset, size_t size) {
    return read_part(target, module, offset, start.extent.begin + offset, size);
  };
  const auto header = value_at<Elf64_Ehdr>(read_at(0, sizeof(Elf64_Ehdr)), 0);
  if (!is_elf(header) || header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_phnum > kMostSegments)
    return std::nullopt;
  module.processor = processor_of(header);
  const string table = read_at(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
  for (size_t at = 0; at < table.size(); at += sizeof(Elf64_Phdr))
    module.segments.push_back(value_at<Elf64_Phdr>(table, at));

  const Elf64_Phdr* first = module.segment(PT_LOAD);
  if (first == nullptr) return std::nullopt;
  module.load_bias = start.extent.begin - (first->p_vaddr - first->p_offset);
  module.extent = Extent::at(start.extent.begin, 0);
  for (const Elf64_Phdr& segment : module.segments) {
    if (segment.p_type == PT_NOTE) read_notes(target, module, segment);
    if (segment.p_type == PT_LOAD)
      module.extent.end =
          std::max(module.extent.end, module.load_bias + segment.p_vaddr + segment.p_filesz);
  }
  if (module.extent.empty() || module.extent.size() > kLargestModule) return std::nullopt;
  module.counts_references = names_refcount_symbol(target, module);
  return module;
}

}  // namespace

const Elf64_Phdr* Module::segment(uint32_t type) const {
  const auto found = std::ranges::find(segments, type, &Elf64_Phdr::p_type);
  return found == segments.end() ? nullptr : &*found;
}

std::vector<Module> find_modules(Target& target) {
  std::vector<Module> modules;
  for (const FileMapping& start : target.facts().module_starts) {
    // Each segment of a small module may map the file's first page.
    if (!modules.empty() && start.extent.begin < modules.back().extent.end) continue;
    if (std::optional<Module> module = read_module(target, start))
      modules.push_back(std::move(*module));
  }
  return modules;
}

const Module* module_at(std::span<const Module> loaded, uintptr_t address) {
  const auto found = std::ranges::partition_point(
      loaded, [address](const Module& module) { return module.extent.end <= address; });
  return found != loaded.end() && found->extent.contains(address) ? &*found : nullptr;
}

}  // namespace cling::capture
