#include <getopt.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <optional>

#include "check.h"
#include "failure.h"
#include "launch.h"

namespace cling::run {
namespace {

constexpr const char* kUsage =
    R"(usage: cling-run [--mode MODE] [--option NAME=VALUE]... [--] PROGRAM [ARGUMENT]...
       cling-run --check PID

Runs a program with Cling as its allocator, or refuses if Cling would be ignored.
With --mode detect or -o leaks=1, reports have files and lines.

  -m, --mode MODE          pool (the default), hardened, quarantine, hardened+quarantine,
                           detect or refcount
  -o, --option NAME=VALUE  add to CLING_OPTIONS; `cling-run -o help=1 true` lists the options
      --check PID          exit 0 if that process's malloc is Cling's, 1 if not, 2 if unknown;
                           print the options that weaken its protection
  -h, --help               print this text
      --version            print the version
)";

constexpr std::array<option, 6> kFlags = {{
    {"mode", required_argument, nullptr, 'm'},
    {"option", required_argument, nullptr, 'o'},
    {"check", required_argument, nullptr, 'c'},
    {"help", no_argument, nullptr, 'h'},
    {"version", no_argument, nullptr, 'V'},
    {},
}};

int run(int argc, char** argv) {
  std::vector<std::string> options;
  std::optional<std::string> pid;
  // The plus stops at the program's name, which leaves the flags after it to the program.
  for (int flag = 0; (flag = getopt_long(argc, argv, "+m:o:h", kFlags.data(), nullptr)) != -1;) {
    switch (flag) {
      case 'm':
        options.push_back(std::string("mode=") + optarg);
        break;
      case 'o':
        options.emplace_back(optarg);
        break;
      case 'c':
        if (pid) throw Failure(Status::kCannotCheck, "--check takes one process ID");
        pid = optarg;
        break;
      case 'h':
        std::fputs(kUsage, stdout);
        return EXIT_SUCCESS;
      case 'V':
        std::puts("cling-run " CLING_VERSION);
        return EXIT_SUCCESS;
      default:
        throw Failure(Status::kLauncherFailed, "see cling-run --help");
    }
  }
  bool has_command = optind < argc;
  if (pid && (has_command || !options.empty())) {
    throw Failure(Status::kCannotCheck, "--check takes one process ID and nothing else");
  }
  if (pid) return static_cast<int>(check_process(*pid));
  if (!has_command) {
    throw Failure(Status::kLauncherFailed, "no program to run; see cling-run --help");
  }
  launch(options, argv + optind);
}

int report(const std::exception& error, Status status) {
  std::fprintf(stderr, "cling-run: %s\n", error.what());
  return static_cast<int>(status);
}

}  // namespace
}  // namespace cling::run

int main(int argc, char** argv) {
  using namespace cling::run;
  try {
    return run(argc, argv);
  } catch (const Failure& failure) {
    return report(failure, failure.status());
  } catch (const std::exception& error) {
    return report(error, Status::kLauncherFailed);
  }
}
