#include "launch.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <string_view>

#include "failure.h"
#include "library.h"
#include "program.h"

namespace cling::run {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string join(const std::string& first, const std::string& second) {
  return first.empty() || second.empty() ? first + second : first + ':' + second;
}

void set_variable(const char* name, const std::string& value) {
  if (setenv(name, value.c_str(), 1) == 0) return;
  throw Failure(Status::kLauncherFailed, std::string("cannot set ") + name + ": " + last_error());
}

// First, because the first malloc in the search order wins; once, because launchers may nest.
void put_first(const char* name, const std::string& entry) {
  std::string list = variable(name);
  if (!(list + ':').starts_with(entry + ':')) set_variable(name, join(entry, list));
}

// The loader's lists have no quoting. LD_PRELOAD splits at a space, and with musl at any white
// space. LD_LIBRARY_PATH does so only at a newline. musl says nothing of a library that it misses.
void preload(const std::filesystem::path& library) {
  std::string path = library;
  bool has_space = path.find_first_of(" \t\v\f\r") != std::string::npos;
  if (size_t at = path.find_first_of(has_space ? ":$\n;" : ":$\n"); at != std::string::npos) {
    throw Failure(Status::kLauncherFailed, "cannot preload the library " + path +
                                               ": a loader gives '" + path[at] +
                                               "' a special meaning; move the install");
  }
  if (has_space) put_first("LD_LIBRARY_PATH", library.parent_path());
  put_first("LD_PRELOAD", has_space ? library.filename() : library);
}

// Quotes the value if CLING_OPTIONS would otherwise split it.
std::string spell_option(const std::string& option) {
  size_t equals = option.find('=');
  std::string name = option.substr(0, equals);
  constexpr const char* kSpecial = ":, \t\r\n'\"";
  if (equals == std::string::npos || name.empty() ||
      name.find_first_of(kSpecial) != std::string::npos) {
    throw Failure(Status::kLauncherFailed, "--option needs NAME=VALUE, not '" + option + "'");
  }
  std::string value = option.substr(equals + 1);
  if (value.find_first_of(kSpecial) == std::string::npos) return option;
  char quote = value.find('"') == std::string::npos ? '"' : '\'';
  if (value.find(quote) != std::string::npos) {
    throw Failure(Status::kLauncherFailed, "the value of " + name + " has both kinds of quote");
  }
  return name + '=' + quote + value + quote;
}

// A child that starts in another folder must find the same file.
std::string with_absolute_path(const std::string& option) {
  const std::string name = "suppressions=";
  if (!option.starts_with(name) || option == name) return option;
  return name + std::filesystem::absolute(option.substr(name.size())).string();
}

// The value in force, in lower case. The library judges whether the pairs are sound.
std::string value_of(std::string_view wanted, std::string options) {
  constexpr std::string_view kSeparators = "=:, \t\r\n";
  std::ranges::transform(options, options.begin(),
                         [](unsigned char it) { return std::tolower(it); });
  std::string_view rest = options;
  const auto take = [&](size_t length) {
    const std::string_view part = rest.substr(0, length);
    rest.remove_prefix(part.size());
    return part;
  };
  std::string_view name;
  std::string_view value;
  while (!rest.empty()) {
    const bool is_value = take(rest.find_first_not_of(kSeparators)).find('=') != std::string::npos;
    const bool is_quoted = rest.starts_with('"') || rest.starts_with('\'');
    const std::string_view word =
        is_quoted ? take(rest.find(rest[0], 1)).substr(1) : take(rest.find_first_of(kSeparators));
    if (is_quoted) take(1);
    if (is_value && name == wanted) value = word;
    name = word;
  }
  return std::string(value);
}

bool is_looking_for_bugs(const std::string& options) {
  const std::string leaks = value_of("leaks", options);
  return value_of("mode", options) == "detect" || leaks == "1" || leaks == "true" ||
         leaks == "on" || leaks == "yes";
}

}  // namespace

void launch(const std::vector<std::string>& options, char** command) {
  // A later pair overrides an earlier one, so the command line wins over the environment.
  for (const std::string& option : options) {
    set_variable("CLING_OPTIONS",
                 join(variable("CLING_OPTIONS"), spell_option(with_absolute_path(option))));
  }
  // The library runs the symbolizer itself, so no process stands between the user and the program.
  if (is_looking_for_bugs(variable("CLING_OPTIONS"))) put_first("CLING_OPTIONS", "symbolize=1");
  preload(find_library());
  auto program = search_path(command[0]);
  if (!program) throw Failure(Status::kNotFound, std::string(command[0]) + ": command not found");
  require_protectable(*program);
  execv(program->c_str(), command);
  throw Failure(Status::kRefused, program->string() + ": " + last_error());
}

}  // namespace cling::run
