// For the program that kinds.py generates, which takes one argument:
//
//   NAME    commits that case's bug
//   twins   runs every correct twin
//   each    commits every bug, each in a child, for a tool that is slow to start
#pragma once

#include <alloca.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cwchar>
#include <new>

#define OPAQUE [[gnu::noinline]]

// The optimiser keeps the object and all accesses to it, and still knows its size.
inline void escape(const void* pointer) { asm volatile("" : : "r"(pointer) : "memory"); }

// It does not know where the result points.
template <class T>
T* hide(T* pointer) {
  asm volatile("" : "+r"(pointer) : : "memory");
  return pointer;
}

inline size_t hide_size(size_t size) {
  asm volatile("" : "+r"(size));
  return size;
}

template <class T>
void consume(T value) {
  escape(&value);
}

struct Pair {
  int first, second;
};

class Account {
 public:
  Account() = default;
  explicit Account(int number) : number_(number), balance_(number) {}

 private:
  [[maybe_unused]] int number_;
  [[maybe_unused]] long balance_;
};

// Letters, or their like, and then a terminator.
template <class T>
OPAQUE void fill(T* array, size_t count) {
  for (size_t index = 0; index + 1 < count; ++index) array[index] = T{'a'};
  array[count - 1] = T();
}

template <class T, size_t kCount>
struct Text {
  Text() { fill(hide(all), kCount); }
  T all[kCount];
};

struct Owner {
  ~Owner() { delete[] text; }
  void take_text(const Owner& other) {
    delete[] text;
    char* fresh = new char[8];
    strcpy(fresh, other.text);
    text = fresh;
  }
  char* text = strcpy(new char[8], "owned");
};

struct Base {
  long number = 0;
};
struct Derived : Base {
  Owner owner;
};

inline char* duplicate(const char* text) { return strdup(text); }
inline wchar_t* duplicate(const wchar_t* text) { return wcsdup(text); }
inline void show(const char* text) { printf("%s\n", text); }
inline void show(const wchar_t* text) { printf("%ls\n", text); }

// Macros, so that _FORTIFY_SOURCE sees the object in the call. One branch is dead.
#define STRING(name, to, source, ...)                                            \
  (sizeof(T) == 1 ? void(str##name((char*)(to), (char*)(source), ##__VA_ARGS__)) \
                  : void(wcs##name((wchar_t*)(to), (wchar_t*)(source), ##__VA_ARGS__)))
#define PRINT(to, count, source)                                        \
  (sizeof(T) == 1 ? snprintf((char*)(to), count, "%s", (char*)(source)) \
                  : swprintf((wchar_t*)(to), count, L"%ls", (wchar_t*)(source)))

struct Case {
  const char* name;
  void (*bug)();
  void (*twin)();
};

template <size_t kCount>
int run_cases(const Case (&cases)[kCount], int argc, char** argv) {
  if (argc != 2) return EXIT_FAILURE;
  for (const Case& one : cases) {
    if (strcmp(argv[1], "twins") == 0) one.twin();
    if (strcmp(argv[1], one.name) == 0) one.bug();
    if (strcmp(argv[1], "each") != 0) continue;
    fprintf(stderr, "case %s\n", one.name);
    if (fork() == 0) {
      one.bug();
      break;
    }
    wait(nullptr);
  }
  return EXIT_SUCCESS;
}
