// Replaces only the two basic operators, as programs written before C++14 do.
#include "own_new.h"

#include <cstdlib>
#include <new>

void* operator new(std::size_t size) {
  void* p = std::malloc(size ? size : 1);
  if (!p) throw std::bad_alloc();
  own_news++;
  return p;
}

void operator delete(void* p) noexcept {
  own_deletes++;
  std::free(p);
}
