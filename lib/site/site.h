#pragma once

#include <cstdint>

namespace cling {

// An allocation site, and so its pool: a dense number from 1. Zero is no site.
class Site {
 public:
  constexpr Site() = default;
  constexpr explicit Site(uint32_t id) : id_(id) {}

  constexpr uint32_t id() const { return id_; }
  constexpr explicit operator bool() const { return id_ != 0; }
  constexpr bool operator==(const Site&) const = default;

 private:
  uint32_t id_ = 0;
};

// Which arguments of an allocation function give the size, counted from the first.
enum class SizeArgument : uint8_t { kFirst, kSecond, kThird, kFirstTimesSecond, kSecondTimesThird };

}  // namespace cling
