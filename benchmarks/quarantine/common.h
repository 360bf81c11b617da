// What the two programs share.
#pragma once

#include <cling.h>

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <string_view>

inline constexpr size_t kMiB = size_t{1} << 20;

inline cling_stats statistics() {
  cling_stats stats;
  cling_get_stats(&stats, sizeof stats);
  return stats;
}

inline size_t positive_number(std::string_view text) {
  unsigned number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error == std::errc() && end == text.end() && number > 0) return number;
  std::fprintf(stderr, "'%.*s' is not a positive whole number\n", static_cast<int>(text.size()),
               text.data());
  std::exit(2);
}

inline void* allocate(size_t size) {
  if (void* object = std::malloc(size)) return object;
  std::perror("malloc");
  std::exit(1);
}
