// What the kernel says about this process. Nothing here allocates.
#pragma once

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "support/case.h"

inline bool can_read(const void* address) {
  char byte = 0;
  const iovec local{&byte, 1};
  const iovec remote{const_cast<void*>(address), 1};
  return process_vm_readv(getpid(), &local, 1, &remote, 1, 0) == 1;
}

inline size_t read_size(const char* path, const char* field) {
  char text[4 * KIB] = "";
  const int file = open(path, O_RDONLY);
  const char* line = read(file, text, sizeof text - 1) > 0 ? strstr(text, field) : nullptr;
  close(file);
  CHECK(line, "setup: %s has no %s", path, field);
  return strtoul(line + strlen(field), nullptr, 10) * KIB;
}

struct Usage {
  // PSS. RSS counts a page once for each alias.
  size_t memory;
  size_t page_tables;
  size_t addresses;
  size_t mappings;
};

inline Usage usage() {
  Usage result{read_size("/proc/self/smaps_rollup", "Pss:"),
               read_size("/proc/self/status", "VmPTE:"), vm_size(), 0};
  char text[4 * KIB];
  const int file = open("/proc/self/maps", O_RDONLY);
  for (ssize_t length = 0; (length = read(file, text, sizeof text)) > 0;)
    result.mappings += std::count(text, text + length, '\n');
  close(file);
  return result;
}
