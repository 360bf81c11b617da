#pragma once

#include <elf.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "file.h"

namespace cling::run {

// An ELF module, as a file or as loaded in a process. It borrows the File that it reads.
class ElfImage {
 public:
  // Both give nothing if there is no ELF header.
  static std::optional<ElfImage> in_file(const File& file);
  static std::optional<ElfImage> in_memory(const File& memory, uint64_t start);

  bool has_architecture_of(const Elf64_Ehdr& other) const;

  // Its name as in the release archives, if Cling supports it.
  std::optional<std::string> processor() const;

  // Whether every segment is there to be loaded.
  bool is_complete() const;

  // The dynamic loader's path, which a statically linked program lacks.
  std::optional<std::string> interpreter() const;

  // Only for a file, since sections are not loaded.
  bool exports(std::string_view name) const;

  // Where Cling's marker is if the module holds the runtime. It can be read only from memory.
  std::optional<uint64_t> marker_address() const;
  // The same for its Layout, which release 1.0 lacks.
  std::optional<uint64_t> layout_address() const;

 private:
  ElfImage(const File& file, const Elf64_Ehdr& header, uint64_t start);

  std::optional<uint64_t> follow_note(uint32_t type) const;
  uint64_t position_of(const Elf64_Phdr& segment) const;
  std::optional<Elf64_Shdr> section(size_t index) const;

  const File* file_;
  Elf64_Ehdr header_;
  std::vector<Elf64_Phdr> segments_;
  std::optional<uint64_t> load_bias_;  // Only in memory.
};

}  // namespace cling::run
