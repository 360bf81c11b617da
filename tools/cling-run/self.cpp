#include "self.h"

#include <sys/auxv.h>

#include <cerrno>
#include <cstring>

#include "failure.h"
#include "file.h"
#include "program.h"

// The linker defines it.
extern "C" [[gnu::visibility("hidden")]] const Elf64_Ehdr __ehdr_start;  // NOLINT

namespace cling::run {
namespace {

namespace fs = std::filesystem;

std::optional<fs::path> resolved_if_self(const fs::path& candidate) {
  std::error_code error;
  fs::path resolved = fs::canonical(candidate, error);
  if (error || !fs::is_regular_file(resolved, error)) return std::nullopt;
  auto header = File(resolved).read<Elf64_Ehdr>(0);
  if (!header || std::memcmp(&*header, &own_header(), sizeof *header) != 0) return std::nullopt;
  return resolved;
}

}  // namespace

const Elf64_Ehdr& own_header() { return __ehdr_start; }

// Each source can name another file: the first two the loader, if that was run as a command; the
// second a script whose #! line names the launcher; and the last whatever the parent chose.
fs::path find_self() {
  if (auto self = resolved_if_self("/proc/self/exe")) return *self;
  const auto* executed = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  if (auto self = resolved_if_self(executed != nullptr ? executed : "")) return *self;
  if (auto self = resolved_if_self(search_path(program_invocation_name).value_or(""))) return *self;
  throw Failure(Status::kLauncherFailed,
                "cannot find and read its own file, which the library lies beside; start it by its "
                "path");
}

}  // namespace cling::run
