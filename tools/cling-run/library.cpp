#include "library.h"

#include <sys/statvfs.h>

#include "elf_image.h"
#include "failure.h"

namespace cling::run {
namespace {

namespace fs = std::filesystem;

constexpr const char* kBuildTreeLibraryFolder = "../lib";

void require_loadable(const fs::path& library) {
  auto unusable = [&](const std::string& reason) {
    return Failure(Status::kLauncherFailed,
                   "cannot preload the library " + library.string() + ": " + reason);
  };
  File file(library);
  if (!file.is_open()) throw unusable(last_error());
  File launcher(kOwnExecutable);
  auto image = ElfImage::in_file(file);
  auto native = ElfImage::in_file(launcher);
  if (!image || !image->is_complete() || !image->marker_address()) {
    throw unusable("it is damaged, or is not Cling");
  }
  if (!native || !image->has_architecture_of(*native)) {
    throw unusable("it is built for another architecture");
  }
  struct statvfs file_system{};
  if (statvfs(library.c_str(), &file_system) == 0 && (file_system.f_flag & ST_NOEXEC) != 0) {
    throw unusable("its file system is mounted noexec");
  }
}

}  // namespace

fs::path find_library() {
  fs::path folder = fs::read_symlink(kOwnExecutable).parent_path();
  fs::path installed = (folder / CLING_INSTALLED_LIBRARY_FOLDER / CLING_SONAME).lexically_normal();
  fs::path built = (folder / kBuildTreeLibraryFolder / CLING_SONAME).lexically_normal();
  fs::path library = !fs::exists(installed) && fs::exists(built) ? built : installed;
  require_loadable(library);
  return library;
}

}  // namespace cling::run
