#pragma once

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>

namespace cling::run {

// The statuses from 125 up are those of env(1), which programs seldom use for themselves.
enum class Status : uint8_t {
  kProtected = 0,
  kUnprotected = 1,
  kCannotCheck = 2,
  kLauncherFailed = 125,
  kRefused = 126,
  kNotFound = 127,
};

class Failure : public std::runtime_error {
 public:
  Failure(Status status, const std::string& reason) : runtime_error(reason), status_(status) {}

  Status status() const { return status_; }

 private:
  Status status_;
};

inline std::string last_error() { return std::strerror(errno); }

}  // namespace cling::run
