#include "library.h"

#include <sys/statvfs.h>

#include <algorithm>
#include <array>

#include "elf_image.h"
#include "failure.h"
#include "self.h"

namespace cling::run {
namespace {

namespace fs = std::filesystem;

// A build tree has lib and an RPM lib64, whatever folder the build was configured with.
constexpr std::array kLibraryFolders = {CLING_INSTALLED_LIBRARY_FOLDER, "../lib64", "../lib"};

void require_loadable(const fs::path& library) {
  auto unusable = [&](const std::string& reason) {
    return Failure(Status::kLauncherFailed,
                   "cannot preload the library " + library.string() + ": " + reason);
  };
  File file(library);
  if (!file.is_open()) throw unusable(last_error());
  auto image = ElfImage::in_file(file);
  if (!image || !image->is_complete() || !image->marker_address()) {
    throw unusable("it is damaged, or is not Cling");
  }
  if (!image->has_architecture_of(own_header())) {
    throw unusable("it is built for another architecture");
  }
  struct statvfs file_system{};
  if (statvfs(library.c_str(), &file_system) == 0 && (file_system.f_flag & ST_NOEXEC) != 0) {
    throw unusable("its file system is mounted noexec");
  }
}

}  // namespace

fs::path find_library() {
  fs::path launcher_folder = find_self().parent_path();
  auto in = [&](const char* folder) {
    return (launcher_folder / folder / CLING_SONAME).lexically_normal();
  };
  const auto* found = std::ranges::find_if(
      kLibraryFolders, [&](const char* folder) { return fs::exists(in(folder)); });
  fs::path library = in(found != kLibraryFolders.end() ? *found : kLibraryFolders.front());
  require_loadable(library);
  return library;
}

}  // namespace cling::run
