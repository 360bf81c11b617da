// What must still work when no more memory can be had.
#include <sys/resource.h>

#include "process/work.h"

CASE(shrinking_needs_no_room) {
  void* object = paint(must(malloc(64 * MIB)), 64 * KIB, 1);
  const rlimit used = {vm_size(), vm_size()};
  CHECK(setrlimit(RLIMIT_AS, &used) == 0, "setup: cannot set a limit");
  for (size_t size = 48 * MIB; size >= 64 * KIB; size = size / 4 * 3) {
    object = realloc(object, size);
    CHECK(object, "shrinking to %zu bytes failed", size);
  }
  CHECK(is_painted(object, 64 * KIB, 1), "the object was damaged");
}
