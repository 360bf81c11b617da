// Replaces the operators that the macros name, as programs do.
#include <cstdlib>
#include <new>

#ifdef NEW
void* operator new(size_t size) { return malloc(size + 1); }
#endif
#ifdef DELETE
void operator delete(void* object) noexcept { free(object); }
#endif
#ifdef NEW_ARRAY
void* operator new[](size_t size) { return operator new(size + 8); }
#endif
#ifdef DELETE_ARRAY
void operator delete[](void* object) noexcept { operator delete(object); }
#endif
#ifdef NOTHROW
void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept { return malloc(size); }
void* operator new[](size_t size, const std::nothrow_t& tag) noexcept {
  return operator new(size, tag);
}
#endif
#ifdef SIZED
void operator delete(void* object, size_t /*size*/) noexcept { free(object); }
#endif
