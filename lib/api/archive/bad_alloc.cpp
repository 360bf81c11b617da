// Only libcling.a has this file. A static program holds just those parts of its C++ library that it
// names, and we name none, so that a C program can link.

#include <new>

asm(".weak __cxa_allocate_exception, __cxa_throw, __gxx_personality_v0, _ZTISt9bad_alloc, "
    "_ZTVSt9bad_alloc, _ZNSt9bad_allocD1Ev, _ZTISt9exception, _ZNSt9exceptionD2Ev, "
    "_ZTVN10__cxxabiv120__si_class_type_infoE");

#pragma GCC visibility push(default)
[[gnu::weak]] extern const char type_of_bad_alloc asm("_ZTISt9bad_alloc");
[[gnu::weak]] void linked_throw() asm("__cxa_throw");
#pragma GCC visibility pop

namespace cling {
namespace {

// Where the type is missing, no handler can ask for it by name.
struct OutOfMemory : std::exception {
  const char* what() const noexcept override { return "std::bad_alloc"; }
};

}  // namespace

void throw_in_static_program() {
  if (linked_throw == nullptr) return;
  if (&type_of_bad_alloc != nullptr) throw std::bad_alloc();
  throw OutOfMemory();
}

}  // namespace cling
