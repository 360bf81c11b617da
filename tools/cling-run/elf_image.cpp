#include "elf_image.h"

#include <algorithm>
#include <climits>
#include <cstring>

#include "api/marker_format.h"

namespace cling::run {
namespace {

// A damaged header must not make the launcher take all memory.
constexpr uint64_t kLargestTable = 256 << 20;

std::optional<Elf64_Ehdr> read_header(const File& file, uint64_t start) {
  auto header = file.read<Elf64_Ehdr>(start);
  if (!header || std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0) return std::nullopt;
  return header;
}

std::string read_table(const File& file, const Elf64_Shdr& section) {
  return file.read_text(section.sh_offset, std::min(section.sh_size, kLargestTable));
}

uint64_t round_up(uint64_t size, uint64_t alignment) {
  return (size + alignment - 1) / alignment * alignment;
}

// The position of the payload of Cling's note, among the notes of one segment.
std::optional<uint64_t> find_note(const File& file, uint64_t start, const Elf64_Phdr& segment,
                                  uint32_t type) {
  constexpr std::string_view kName(CLING_NOTE_NAME, sizeof CLING_NOTE_NAME);
  uint64_t alignment = segment.p_align == 8 ? 8 : 4;
  for (uint64_t offset = 0; offset < segment.p_filesz;) {
    auto note = file.read<Elf64_Nhdr>(start + offset);
    if (!note) break;
    uint64_t name = offset + sizeof(Elf64_Nhdr);
    uint64_t payload = round_up(name + note->n_namesz, alignment);
    if (note->n_type == type && note->n_namesz == kName.size() &&
        file.read_text(start + name, kName.size()) == kName) {
      return start + payload;
    }
    offset = round_up(payload + note->n_descsz, alignment);
  }
  return std::nullopt;
}

}  // namespace

ElfImage::ElfImage(const File& file, const Elf64_Ehdr& header, uint64_t start)
    : file_(&file), header_(header) {
  if (header.e_ident[EI_CLASS] != ELFCLASS64) return;
  for (size_t index = 0; index < header.e_phnum; ++index) {
    auto segment = file.read<Elf64_Phdr>(start + header.e_phoff + index * sizeof(Elf64_Phdr));
    if (!segment) break;
    segments_.push_back(*segment);
  }
}

std::optional<ElfImage> ElfImage::in_file(const File& file) {
  auto header = read_header(file, 0);
  if (!header) return std::nullopt;
  return ElfImage(file, *header, 0);
}

std::optional<ElfImage> ElfImage::in_memory(const File& memory, uint64_t start) {
  auto header = read_header(memory, start);
  if (!header) return std::nullopt;
  ElfImage image(memory, *header, start);
  auto first = std::ranges::find(image.segments_, Elf64_Word{PT_LOAD}, &Elf64_Phdr::p_type);
  if (first == image.segments_.end()) return std::nullopt;
  image.load_bias_ = start - (first->p_vaddr - first->p_offset);
  return image;
}

bool ElfImage::has_architecture_of(const Elf64_Ehdr& other) const {
  return header_.e_ident[EI_CLASS] == other.e_ident[EI_CLASS] &&
         header_.e_ident[EI_DATA] == other.e_ident[EI_DATA] && header_.e_machine == other.e_machine;
}

std::optional<std::string> ElfImage::processor() const {
  if (header_.e_ident[EI_CLASS] != ELFCLASS64) return std::nullopt;
  if (header_.e_machine == EM_X86_64) return "x86_64";
  if (header_.e_machine == EM_AARCH64) return "aarch64";
  return std::nullopt;
}

bool ElfImage::is_complete() const {
  auto is_present = [&](const Elf64_Phdr& segment) {
    return segment.p_filesz == 0 || file_->read<char>(position_of(segment) + segment.p_filesz - 1);
  };
  return !segments_.empty() && segments_.size() == header_.e_phnum &&
         std::ranges::all_of(segments_, is_present);
}

std::optional<std::string> ElfImage::interpreter() const {
  auto segment = std::ranges::find(segments_, Elf64_Word{PT_INTERP}, &Elf64_Phdr::p_type);
  if (segment == segments_.end()) return std::nullopt;
  std::string text = file_->read_text(position_of(*segment), PATH_MAX);
  return text.substr(0, text.find('\0'));
}

bool ElfImage::exports(std::string_view name) const {
  for (size_t index = 0; auto table = section(index); ++index) {
    auto names_section = table->sh_type == SHT_DYNSYM ? section(table->sh_link) : std::nullopt;
    if (!names_section) continue;
    std::string symbols = read_table(*file_, *table);
    std::string names = read_table(*file_, *names_section);
    for (size_t at = 0; at + sizeof(Elf64_Sym) <= symbols.size(); at += sizeof(Elf64_Sym)) {
      Elf64_Sym symbol;
      std::memcpy(&symbol, &symbols[at], sizeof symbol);
      bool is_defined = symbol.st_shndx != SHN_UNDEF && symbol.st_name < names.size();
      if (is_defined && &names[symbol.st_name] == name) return true;
    }
  }
  return false;
}

std::optional<uint64_t> ElfImage::marker_address() const { return follow_note(CLING_NOTE_TYPE); }

std::optional<uint64_t> ElfImage::layout_address() const {
  return follow_note(CLING_LAYOUT_NOTE_TYPE);
}

std::optional<uint64_t> ElfImage::follow_note(uint32_t type) const {
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type != PT_NOTE) continue;
    auto payload = find_note(*file_, position_of(segment), segment, type);
    auto distance = payload ? file_->read<MarkerDistance>(*payload) : std::nullopt;
    if (distance) return *payload + *distance;
  }
  return std::nullopt;
}

uint64_t ElfImage::position_of(const Elf64_Phdr& segment) const {
  return load_bias_ ? *load_bias_ + segment.p_vaddr : segment.p_offset;
}

std::optional<Elf64_Shdr> ElfImage::section(size_t index) const {
  if (index >= header_.e_shnum) return std::nullopt;
  return file_->read<Elf64_Shdr>(header_.e_shoff + index * sizeof(Elf64_Shdr));
}

}  // namespace cling::run
