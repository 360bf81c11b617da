// detect knows the family of an object that compiled code has asked for.
// RUN: %cxx -O0 %s %link -o %t && env CLING_OPTIONS=mode=detect %t
// RUN: env CLING_OPTIONS=mode=detect:halt_on_error=0:exit_code=0 %t wrong 2>&1 | FileCheck %s
#include <cstdlib>
#include <new>

struct alignas(64) Line {
  char bytes[64];
};

int main(int argc, char** /*argv*/) {
  delete new long;
  delete[] new long[3];
  delete new Line;
  delete[] new Line[3];
  delete new (std::nothrow) long;
  delete[] new (std::nothrow) Line[3];
  std::free(std::malloc(8));
  if (argc == 1) return EXIT_SUCCESS;

  void* volatile object = new long;
  // CHECK: mismatched-free: free of {{.*}} came from new{{$}}
  std::free(object);
  object = new long[3];
  // CHECK: mismatched-free: delete of {{.*}} came from new[]
  operator delete(object);
  object = std::malloc(8);
  // CHECK: mismatched-free: delete[] of {{.*}} came from malloc
  operator delete[](object);
}
