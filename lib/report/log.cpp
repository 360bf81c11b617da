#include "report/log.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <climits>

#include "os/log_file.h"
#include "os/output.h"
#include "os/sealed.h"
#include "os/threads.h"
#include "report/refusal.h"
#include "support/meta_heap.h"
#include "support/options.h"

namespace cling::report::log {
namespace {

using Path = std::array<char, PATH_MAX + 1>;

struct Origin {
  // For a relative path; null if there is none.
  const char* folder = nullptr;
  uint64_t root = 0;
  std::optional<os::FileFacts> standard_error;
};
CLING_SEALED constinit Origin origin;

// A reader that races with keep_open() finds that the facts do not match, and does without it.
constinit struct {
  int descriptor = -1;
  os::FileFacts facts{};
  // The one whose path it is.
  unsigned process = 0;
} kept;

bool has_file_for_each_process() {
  return std::string_view(options.log).find("%p") != std::string_view::npos;
}

void print_path(Text& out, unsigned process) {
  std::string_view rest = options.log;
  if (origin.folder != nullptr) out << origin.folder << '/';
  while (!rest.empty()) {
    rest.starts_with("%p") ? out << process : out << rest[0];
    rest.remove_prefix(rest.starts_with("%p") || rest.starts_with("%%") ? 2 : 1);
  }
}

// Returns 0, or the number of the error.
int expand(Path& path, unsigned process) {
  Text out(path);
  print_path(out, process);
  if (out.room() < 2) return ENAMETOOLONG;
  out << '\0';
  return path[0] == '/' ? 0 : ENOENT;
}

[[gnu::noinline]] int open_path(unsigned process) {
  Path path;
  const int error = expand(path, process);
  return error != 0 ? -error : os::open_log(path);
}

// Nothing if the program has closed the descriptor, whatever has its number now.
std::optional<os::FileFacts> facts_of_kept() {
  const auto now = kept.descriptor < 0 ? std::nullopt : os::facts_of(kept.descriptor);
  const bool is_ours =
      now && now->is_same_file(kept.facts) && now->flags == kept.facts.flags && now->closes_on_exec;
  return is_ours ? now : std::nullopt;
}

// Nobody can read a file that has been removed.
bool is_kept_usable() {
  const std::optional<os::FileFacts> facts = facts_of_kept();
  return facts && facts->links != 0;
}

}  // namespace

bool is_on() { return options.log[0] != '\0'; }

void start() {
  Path buffer;
  const std::string_view folder = options.log[0] == '/' ? "" : os::working_directory(buffer);
  origin = {folder.empty() ? nullptr : meta_heap::copy_string(folder), os::root_identity(),
            os::facts_of(os::kStandardError)};
}

int keep_open() {
  if (!is_on()) return 0;
  const unsigned process = has_file_for_each_process() ? os::process_id() : 0;
  // Under another root the path names another file.
  if (is_kept_usable() && (process == kept.process || os::root_identity() != origin.root)) return 0;
  const int opened = open_path(process);
  if (opened < 0) return -opened;
  if (facts_of_kept()) os::close_descriptor(kept.descriptor);
  const int descriptor = os::move_out_of_the_way(opened);
  kept = {descriptor, os::facts_of(descriptor).value_or(os::FileFacts{}), process};
  return 0;
}

void finish() {
  if (kept.process == 0 || kept.process != static_cast<unsigned>(os::process_id())) return;
  Path path;
  if (S_ISREG(kept.facts.mode) && expand(path, kept.process) == 0)
    os::remove_empty_log(path, kept.facts);
}

int append(std::string_view text, unsigned process) {
  const bool is_moved = os::root_identity() != origin.root && is_kept_usable();
  const int file = is_moved ? -ENOENT : open_path(process);
  if (file < 0) return is_kept_usable() ? os::write_or_give_up(kept.descriptor, text) : -file;
  const int error = os::write_or_give_up(file, text);
  os::close_descriptor(file);
  return error;
}

Text& operator<<(Text& out, Problem problem) {
  print_path(out << "cannot write the log ", problem.process);
  return out << ": " << Refusal{problem.error, "folder"};
}

// Nothing tells a dup2 from an open that came to the same number, so this goes by what is there.
bool is_standard_error(int descriptor) {
  const std::optional<os::FileFacts> facts = os::facts_of(descriptor);
  if (!facts) return false;
  // The caller's own copy.
  if (descriptor != os::kStandardError) return true;
  // dup2 clears the flag, since standard error is for the programs that follow too.
  if (facts->closes_on_exec) return false;
  if (!is_on() || S_ISCHR(facts->mode)) return true;
  if (origin.standard_error && facts->is_same_file(*origin.standard_error)) return true;
  if (S_ISREG(facts->mode)) return (facts->flags & (O_ACCMODE | O_APPEND)) == (O_WRONLY | O_APPEND);
  const std::optional<os::FileFacts> output = os::facts_of(1);
  return S_ISFIFO(facts->mode) && output && facts->is_same_file(*output);
}

}  // namespace cling::report::log
