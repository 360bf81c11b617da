// How the arguments of one call follow from those of the function that makes it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace cling::site {

// One bit for each of the first six arguments, and one for all later ones.
using ArgumentSet = uint8_t;
inline constexpr size_t kArgumentPlaces = 7;
inline constexpr ArgumentSet kLaterArguments = 1U << (kArgumentPlaces - 1);
inline constexpr ArgumentSet kAllArguments = (1U << kArgumentPlaces) - 1;
// Among the sources of a value: something that an argument points to, times no constant.
inline constexpr ArgumentSet kBehindArgument = 1U << kArgumentPlaces;

struct ArgumentFlow {
  ArgumentSet sources_of(ArgumentSet arguments) const {
    ArgumentSet all = 0;
    for (size_t index = 0; index < sources.size(); ++index)
      if ((arguments >> index & 1) != 0) all |= sources[index];
    return all;
  }

  // For each argument of the call, those of the function that it is computed from.
  std::array<ArgumentSet, kArgumentPlaces> sources{};
  // The arguments that the function sets. It may pass others on untouched.
  ArgumentSet written = 0;
};

}  // namespace cling::site
