#pragma once

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>

namespace cling::capture {

// cling_report/capture.py knows these.
enum class Status : uint8_t {
  kCaptured = 0,
  kNotLoaded = 1,
  kCannotCapture = 2,
  kNotTheMalloc = 3
};

class Failure : public std::runtime_error {
 public:
  explicit Failure(const std::string& reason, Status status = Status::kCannotCapture)
      : runtime_error(reason), status_(status) {}

  Status status() const { return status_; }

 private:
  Status status_;
};

inline std::string last_error() { return std::strerror(errno); }

}  // namespace cling::capture
