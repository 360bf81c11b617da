// pairs ALLOCATION RELEASE [PLUGIN]: frees an object of one function with another. With -DLIBRARY
// it is that plugin, whose functions have names that start with "plugin_".
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>

namespace {

constexpr size_t kSize = 64;
constexpr std::align_val_t kWide{64};
constexpr std::align_val_t kWider{128};

struct Counted {
  ~Counted() { ++number; }
  int number = 0;
};

template <class Result, class... Arguments>
Result call(const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_DEFAULT, name))(arguments...);
}

bool is(const char* name, const char* other) { return strcmp(name, other) == 0; }

void* allocate(const char* name) {
  if (is(name, "malloc")) return malloc(kSize);
  if (is(name, "strdup")) return strdup("text");
  if (is(name, "aligned_alloc")) return aligned_alloc(64, kSize);
  if (is(name, "realloc")) return realloc(aligned_alloc(64, kSize + 1), kSize);
  if (is(name, "new")) return operator new(kSize);
  if (is(name, "new[]")) return operator new[](kSize);
  if (is(name, "new_nothrow")) return operator new(kSize, std::nothrow);
  if (is(name, "new[]_nothrow")) return operator new[](kSize, std::nothrow);
  if (is(name, "new_aligned")) return operator new(kSize, kWide);
  if (is(name, "new[]_aligned")) return operator new[](kSize, kWide);
  if (is(name, "new_aligned_nothrow")) return operator new(kSize, kWide, std::nothrow);
  if (is(name, "new[]_aligned_nothrow")) return operator new[](kSize, kWide, std::nothrow);
  if (is(name, "new_large")) return operator new(1 << 20);
  if (is(name, "new_counted[]")) return new Counted[5];
  return call<void*>(name, kSize, size_t{0});
}

void release(const char* name, void* object) {
  if (is(name, "free")) return free(object);
  if (is(name, "realloc")) return free(realloc(object, 2 * kSize));
  if (is(name, "free_sized")) return call<void>(name, object, kSize);
  if (is(name, "free_missized")) return call<void>("free_sized", object, kSize - 1);
  if (is(name, "free_aligned_sized")) return call<void>(name, object, size_t{64}, kSize);
  if (is(name, "delete")) return operator delete(object);
  if (is(name, "delete[]")) return operator delete[](object);
  if (is(name, "delete_nothrow")) return operator delete(object, std::nothrow);
  if (is(name, "delete[]_nothrow")) return operator delete[](object, std::nothrow);
  if (is(name, "delete_sized")) return operator delete(object, kSize);
  if (is(name, "delete[]_sized")) return operator delete[](object, kSize);
  if (is(name, "delete_missized")) return operator delete(object, kSize - 1);
  if (is(name, "delete[]_missized")) return operator delete[](object, kSize + 1);
  if (is(name, "delete_aligned")) return operator delete(object, kWide);
  if (is(name, "delete[]_aligned")) return operator delete[](object, kWide);
  if (is(name, "delete_sized_aligned")) return operator delete(object, kSize, kWide);
  if (is(name, "delete[]_sized_aligned")) return operator delete[](object, kSize, kWide);
  if (is(name, "delete_misaligned")) return operator delete(object, kSize, kWider);
  if (is(name, "delete[]_misaligned")) return operator delete[](object, kSize, kWider);
  if (is(name, "delete_counted")) return delete static_cast<Counted*>(object);
  if (is(name, "delete_counted[]")) return delete[] static_cast<Counted*>(object);
  if (is(name, "rallocx")) return free(call<void*>(name, object, 2 * kSize, 0));
  call<void>(name, object, size_t{0}, size_t{0});
}

}  // namespace

#ifdef LIBRARY
extern "C" void* plugin_allocate(const char* name) { return allocate(name); }
extern "C" void plugin_release(const char* name, void* object) { release(name, object); }
#else
int main(int argc, char** argv) {
  const int binding = argc > 4 && is(argv[4], "deep") ? RTLD_DEEPBIND : 0;
  void* plugin = argc > 3 ? dlopen(argv[3], RTLD_LAZY | binding) : nullptr;
  const auto choose = [&](const char* symbol, auto* own, char*& name) {
    if (strncmp(name, "plugin_", 7) != 0) return own;
    name += 7;
    return reinterpret_cast<decltype(own)>(dlsym(plugin, symbol));
  };
  auto* make = choose("plugin_allocate", allocate, argv[1]);
  auto* destroy = choose("plugin_release", release, argv[2]);
  void* object = make(argv[1]);
  if (argc > 5) dlclose(plugin);
  destroy(argv[2], object);
}
#endif
