// One line of a header allocates for every container, and each element type still gets its pool.
// RUN: %cxx %remarks %s 2>&1 | FileCheck %s
// RUN: %if clang-19 %{ %cxx -stdlib=libc++ %remarks %s 2>&1 | FileCheck %s %}
#include <vector>

struct Apple {
  long seeds[4];
};
struct Pear {
  long seeds[4];
};

// CHECK-DAG: pooled by type 'Apple'
// CHECK-DAG: pooled by type 'Pear'
// CHECK-DAG: type unknown: bytes may hold anything
void fill(std::vector<Apple>& apples, std::vector<Pear>& pears, std::vector<char>& bytes) {
  apples.reserve(10);
  pears.reserve(10);
  bytes.reserve(10);
}
