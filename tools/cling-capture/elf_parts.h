// What modules and core files have in common.
#pragma once

#include <elf.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "os/extent.h"
#include "os/platform.h"

namespace cling::capture {

inline constexpr std::string_view kOwnProcessor = CLING_QUOTE_VALUE(CLING_PROCESSOR);

inline bool is_elf(const Elf64_Ehdr& header) {
  return std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
}

// As in the names of the release archives.
inline std::string_view processor_of(const Elf64_Ehdr& header) {
  const bool is_wide = header.e_ident[EI_CLASS] == ELFCLASS64;
  if (is_wide && header.e_machine == EM_X86_64) return "x86_64";
  return is_wide && header.e_machine == EM_AARCH64 ? "aarch64" : "an unsupported processor";
}

template <class T>
std::span<std::byte> bytes_of(T& object) {
  return std::as_writable_bytes(std::span(&object, 1));
}

// Zeroes stand for what lies past the end.
template <class T>
T value_at(std::string_view bytes, size_t offset) {
  T value{};
  if (offset < bytes.size()) bytes.copy(reinterpret_cast<char*>(&value), sizeof value, offset);
  return value;
}

// Calls `visit` with the owner, the type and the payload, which is a part of `notes`.
void for_each_note(std::string_view notes, size_t alignment, auto visit) {
  while (notes.size() >= sizeof(Elf64_Nhdr)) {
    const auto note = value_at<Elf64_Nhdr>(notes, 0);
    const size_t payload = align_up(sizeof note + note.n_namesz, alignment);
    if (payload + note.n_descsz > notes.size()) return;
    const std::string_view owner = notes.substr(sizeof note, note.n_namesz);
    visit(owner.substr(0, owner.find('\0')), note.n_type, notes.substr(payload, note.n_descsz));
    notes.remove_prefix(std::min(notes.size(), align_up(payload + note.n_descsz, alignment)));
  }
}

}  // namespace cling::capture
