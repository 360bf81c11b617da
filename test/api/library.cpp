// Another module's use of cling.hpp, compiled as C++11 without exceptions.
#include "cling.hpp"

double* library_allocate_doubles(std::size_t count) {
  return cling::allocator<double>().allocate(count);
}
