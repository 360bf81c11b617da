#include "program.h"

#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <sstream>

#include "elf_image.h"
#include "failure.h"
#include "self.h"

namespace cling::run {
namespace {

namespace fs = std::filesystem;

// The kernel's limits on a #! line, and on scripts that interpret scripts.
constexpr size_t kScriptLineLength = 256;
constexpr int kScriptDepth = 5;

constexpr const char* kDefaultPath = "/bin:/usr/bin";

[[noreturn]] void refuse(const fs::path& program, const std::string& reason) {
  throw Failure(Status::kRefused, program.string() + ": " + reason);
}

struct stat status_of_executable(const fs::path& program) {
  struct stat status{};
  if (stat(program.c_str(), &status) != 0) {
    throw Failure(errno == ENOENT ? Status::kNotFound : Status::kRefused,
                  program.string() + ": " + last_error());
  }
  if (!S_ISREG(status.st_mode)) refuse(program, "is not a regular file");
  if (access(program.c_str(), X_OK) != 0) refuse(program, "cannot be executed: " + last_error());
  return status;
}

std::optional<fs::path> script_interpreter(const fs::path& program, const File& file) {
  std::string text = file.read_text(0, kScriptLineLength);
  if (!text.starts_with("#!")) return std::nullopt;
  std::string line = text.substr(2, text.find('\n') - 2);
  fs::path::string_type interpreter;
  if (!(std::istringstream(line) >> interpreter)) refuse(program, "its #! line is empty");
  if (line.ends_with(interpreter + '\r')) {
    refuse(program, "its #! line ends in a carriage return; save it with Unix line endings");
  }
  return interpreter;
}

// A program that gains privileges runs in secure-execution mode, which ignores LD_PRELOAD.
void require_no_new_privileges(const fs::path& program, mode_t mode, bool holds_cling) {
  const std::string consequence =
      holds_cling ? ", so it may ignore CLING_OPTIONS; Cling is linked in, so run it directly"
                  : ", so the loader may ignore LD_PRELOAD; link it with -lcling";
  if ((mode & S_ISUID) != 0) refuse(program, "is set-user-ID" + consequence);
  if ((mode & S_ISGID) != 0 && (mode & S_IXGRP) != 0) {
    refuse(program, "is set-group-ID" + consequence);
  }
  if (getuid() != 0 && getxattr(program.c_str(), "security.capability", nullptr, 0) > 0) {
    refuse(program, "has file capabilities" + consequence);
  }
  if (getuid() != geteuid() || getgid() != getegid()) {
    refuse(program, "would run with an effective ID that is not its real one" + consequence);
  }
}

// A static program may have either library, since the launcher loads nothing into it.
std::string libc_of(const fs::path& program, const ElfImage& image) {
  auto loader = image.interpreter();
  if (!loader) return CLING_OWN_LIBC;
  std::string name = fs::path(*loader).filename();
  if (name.starts_with("ld-linux")) return "glibc";
  if (name.starts_with("ld-musl-")) return "musl";
  refuse(program, "uses the loader " + *loader + ", which is neither glibc's nor musl's");
}

void require_own_platform(const fs::path& program, const ElfImage& image) {
  auto processor = image.processor();
  if (!processor)
    refuse(program, "is built for another architecture, which Cling does not support");
  if (!image.is_complete()) refuse(program, "is truncated, or is not a linked program");
  std::string libc = libc_of(program, image);
  std::string advice = "; use cling-malloc-" CLING_VERSION "-" + *processor +
                       (libc == "musl" ? "-linux-musl" : "-linux-gnu") + ".tar.gz";
  if (!image.has_architecture_of(own_header())) {
    refuse(program, "is built for another architecture" + advice);
  }
  if (libc != CLING_OWN_LIBC) {
    refuse(program, "uses the loader " + image.interpreter().value_or("") +
                        ", and this build of Cling is for " CLING_OWN_LIBC + advice);
  }
}

void require_loader_or_cling(const fs::path& program, const ElfImage& image) {
  if (image.interpreter() || image.marker_address()) return;
  refuse(program, "is statically linked, so Cling cannot be preloaded; link it with libcling.a");
}

void warn_of_own_malloc(const fs::path& program, const ElfImage& image) {
  if (!image.exports("malloc") || image.marker_address()) return;
  std::fprintf(stderr,
               "cling-run: warning: %s has its own malloc, which takes precedence over Cling's\n",
               program.c_str());
}

}  // namespace

std::optional<fs::path> search_path(const std::string& name) {
  if (name.find('/') != std::string::npos) return name;
  const char* path = std::getenv("PATH");
  // The last colon keeps an empty last entry, which means the current folder.
  std::istringstream folders(std::string(path != nullptr ? path : kDefaultPath) + ':');
  std::optional<fs::path> forbidden;
  for (std::string folder; std::getline(folders, folder, ':');) {
    fs::path candidate = fs::path(folder.empty() ? "." : folder) / name;
    std::error_code unreachable;
    if (!fs::is_regular_file(candidate, unreachable)) continue;
    if (access(candidate.c_str(), X_OK) == 0) return candidate;
    forbidden = candidate;
  }
  return forbidden;
}

void require_protectable(const fs::path& program) {
  fs::path current = program;
  for (int depth = 0; depth <= kScriptDepth; ++depth) {
    struct stat status = status_of_executable(current);
    File file(current);
    if (!file.is_open()) refuse(current, "cannot be examined: " + last_error());
    if (auto interpreter = script_interpreter(current, file)) {
      current = *interpreter;
      continue;
    }
    auto image = ElfImage::in_file(file);
    if (!image) refuse(current, "is neither an ELF program nor a script that starts with #!");
    require_own_platform(current, *image);
    require_loader_or_cling(current, *image);
    require_no_new_privileges(current, status.st_mode, image->marker_address().has_value());
    warn_of_own_malloc(current, *image);
    return;
  }
  refuse(program, "has too many levels of #! interpreters");
}

}  // namespace cling::run
