#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <string>

#include "support/text.h"

// What `write` puts into the Text that it is given.
template <class Write>
std::string written_by(Write write) {
  const int file = memfd_create("text", 0);
  {
    cling::Text text(file);
    write(text);
  }
  std::string result(lseek(file, 0, SEEK_CUR), '\0');
  result.resize(pread(file, result.data(), result.size(), 0));
  close(file);
  return result;
}
