// DEFINE: %{replacement} = %S/../inputs/replaced_new.cpp
// RUN: %cxx -O2 %s %{replacement} %link -o %t && %t
// RUN: %cxx -O2 -flto %s %{replacement} %link -o %t && %t
// RUN: %cxx -O0 -include %{replacement} %s %link -o %t && %t
// RUN: %plain_cxx -shared -fPIC %{replacement} -o %t.so
// RUN: %cxx -O2 %s %t.so %link -o %t && %t
#include <new>

#include "../inputs/pools.h"

extern int replaced_calls;
void* volatile kept;

// The optimiser assumes that a `new` expression leaves the program's variables alone.
int calls() { return *static_cast<volatile int*>(&replaced_calls); }

int main() {
  const int before = calls();
  kept = new long;
  EXPECT(calls() == before + 1);
  kept = new long[3];
  EXPECT(calls() == before + 2);
  kept = new (std::nothrow) long;
  EXPECT(calls() == before + 3);
}
