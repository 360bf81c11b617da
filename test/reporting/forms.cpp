// forms [use|sites]: makes and deletes one object with each form of operator new, each of its own
// size. With `use` it then reads each. With `sites` it prints whether two callers share an address.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <set>

// NOLINTBEGIN(clang-analyzer-*)
namespace {

template <size_t kSize, size_t kAlignment = 1>
struct alignas(kAlignment) Thing {
  char bytes[kSize];
};

bool must_use = false;
void* volatile last;

template <class T>
T* note(T* object) {
  return static_cast<T*>(last = object);
}

// A template, so that Memcheck takes each read for another error.
template <int>
[[gnu::noinline]] void use() {
  static volatile char byte;
  if (must_use) byte = *static_cast<volatile char*>(last);
}

[[gnu::noinline]] void first() { last = new Thing<48>; }
[[gnu::noinline]] void second() { last = new Thing<40>; }

bool share_an_address() {
  std::set<void*> seen;
  for (int i = 0; i < 5000; i++) {
    first();
    seen.insert(+last);
    delete static_cast<Thing<48>*>(last);
    second();
    if (seen.count(+last) != 0) return true;
    delete static_cast<Thing<40>*>(last);
  }
  return false;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1 && strcmp(argv[1], "sites") == 0) puts(share_an_address() ? "shared" : "apart");
  must_use = argc > 1 && strcmp(argv[1], "use") == 0;
  delete note(new Thing<1001>), use<0>();
  delete[] note(new Thing<1002>[1]), use<1>();
  delete note(new (std::nothrow) Thing<1003>), use<2>();
  delete[] note(new (std::nothrow) Thing<1004>[1]), use<3>();
  delete note(new Thing<1088, 64>), use<4>();
  delete[] note(new Thing<1152, 64>[1]), use<5>();
  delete note(new (std::nothrow) Thing<1216, 64>), use<6>();
  delete[] note(new (std::nothrow) Thing<1280, 64>[1]), use<7>();
  free(note(static_cast<Thing<1005>*>(malloc(sizeof(Thing<1005>))))), use<8>();
}
// NOLINTEND(clang-analyzer-*)
