// The functions that GrapheneOS's hardened_malloc adds to the malloc family.

#include <cstdint>

#include "api/export.h"
#include "api/runtime.h"

// It takes no lock and reports nothing, so a signal handler may call it with any address.
CLING_INTERPOSER size_t malloc_object_size(const void* pointer) {
  const uintptr_t address = cling::address_of(pointer);
  const std::optional<cling::report::Object> object = cling::mode().find(address);
  if (!object) return pointer == nullptr ? 0 : SIZE_MAX;
  const cling::Extent bytes = cling::Extent::at(object->address, object->size);
  return bytes.contains(address) ? bytes.end - address : 0;
}

CLING_INTERPOSER size_t malloc_object_size_fast(const void* pointer) {
  return malloc_object_size(pointer);
}
