#include "site/constant_size.h"

#include <algorithm>

#include "site/code.h"

namespace cling::site {

bool passes_constant_size(CodeReader& reader, uintptr_t return_address, size_t size,
                          SizeArgument argument) {
  const auto passes = [&](RegisterSet where, size_t wanted) {
    return find_constant(reader, return_address, where,
                         [wanted](size_t value) { return value == wanted; }) != 0;
  };
  const auto passes_product = [&](RegisterSet first, RegisterSet second) {
    const size_t factor = find_constant(reader, return_address, first,
                                        [size](size_t value) { return size % value == 0; });
    return factor != 0 && passes(second, size / factor);
  };

  switch (argument) {
    case SizeArgument::kFirst:
      return passes(kArgumentRegisters[0], size);
    case SizeArgument::kSecond:
      return passes(kArgumentRegisters[1], size);
    case SizeArgument::kThird:
      return passes(kArgumentRegisters[2], size);
    case SizeArgument::kFirstTimesSecond:
      return passes_product(kArgumentRegisters[0], kArgumentRegisters[1]);
    case SizeArgument::kSecondTimesThird:
      return passes_product(kArgumentRegisters[1], kArgumentRegisters[2]);
  }
  return false;
}

bool passes_constant_size_in(CodeReader& reader, uintptr_t return_address, size_t size,
                             ArgumentSet arguments) {
  static constexpr size_t kLargestHeader = 32;
  RegisterSet registers = 0;
  for (size_t index = 0; index < kArgumentRegisters.size(); ++index)
    if ((arguments >> index & 1) != 0) registers |= kArgumentRegisters[index];
  // Small constants are far more often flags and counts than sizes.
  const auto is_size = [size](size_t value) {
    return value >= 8 && value <= size && size - value <= std::min(kLargestHeader, value);
  };
  return find_constant(reader, return_address, registers, is_size) != 0;
}

}  // namespace cling::site
