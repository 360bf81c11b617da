// The part of `cling-report capture` that reads a heap: see docs/capture.md.
//
//   cling-capture (--pid PID | --core FILE)

#include <sys/resource.h>

#include <iostream>

#include "failure.h"
#include "profile.h"

namespace cling::capture {
namespace {

std::unique_ptr<Target> open_target(std::span<char*> arguments) {
  const std::string_view flag = arguments.size() == 3 ? arguments[1] : "";
  if (flag == "--pid") return open_process(std::strtoull(arguments[2], nullptr, 10));
  if (flag == "--core") return open_core(arguments[2]);
  throw Failure("this is a part of `cling-report capture`; run that");
}

// Each module's file stays open.
void allow_many_files() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace
}  // namespace cling::capture

int main(int argc, char** argv) {
  using namespace cling::capture;
  Status status = Status::kCannotCapture;
  try {
    allow_many_files();
    std::cout << take_profile(*open_target({argv, argv + argc})) << std::endl;
    if (std::cout) status = Status::kCaptured;
  } catch (const Failure& failure) {
    std::cerr << failure.what() << '\n';
    status = failure.status();
  } catch (const std::exception& error) {
    std::cerr << "cannot capture: " << error.what() << '\n';
  }
  return static_cast<int>(status);
}
