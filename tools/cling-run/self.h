#pragma once

#include <elf.h>

#include <filesystem>

namespace cling::run {

const Elf64_Ehdr& own_header();

// The launcher's own file, with no symbolic link in its path. This works without /proc.
std::filesystem::path find_self();

}  // namespace cling::run
