#include "os/entropy.h"

#include <sys/auxv.h>
#include <sys/random.h>
#include <sys/syscall.h>

#include <cstring>

#include "os/extent.h"
#include "os/processor.h"

namespace cling::os {

bool read_entropy(std::span<std::byte> bytes) {
  return system_call(SYS_getrandom, address_of(bytes.data()), bytes.size(), GRND_NONBLOCK) ==
         static_cast<long>(bytes.size());
}

std::array<uint32_t, 4> entropy_from_exec() {
  std::array<uint32_t, 4> words{};
  std::memcpy(words.data(), pointer_to(getauxval(AT_RANDOM)), sizeof(words));
  return words;
}

}  // namespace cling::os
