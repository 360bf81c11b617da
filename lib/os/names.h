// Names of symbols and files, for code that runs before it may call libc.
#pragma once

namespace cling::os {

inline bool are_equal(const char* one, const char* other) {
  for (; *one != '\0' && *one == *other; ++one) ++other;
  return *one == *other;
}

inline const char* file_name(const char* path) {
  const char* name = path;
  for (; *path != '\0'; ++path)
    if (*path == '/') name = path + 1;
  return name;
}

}  // namespace cling::os
