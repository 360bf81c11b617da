// This is the one file that is compiled with exceptions.

#include "api/new_failure.h"

#include <dlfcn.h>

#include <new>

#include "api/export.h"
#include "os/extent.h"
#include "os/libc.h"
#include "os/process.h"
#include "report/report.h"

// Weak, so that they are null in a C program.
asm(".weak __gxx_personality_v0, __cxa_begin_catch, __cxa_end_catch, _Unwind_Resume, "
    "_ZSt9terminatev");
extern "C" {
CLING_EXPORT [[gnu::weak]] std::new_handler linked_get_new_handler() asm("_ZSt15get_new_handlerv");
CLING_EXPORT [[gnu::weak]] void linked_throw_bad_alloc() asm("_ZSt17__throw_bad_allocv");
CLING_EXPORT [[gnu::weak]] void linked_personality() asm("__gxx_personality_v0");
CLING_EXPORT [[gnu::weak]] const void** linked_allocate_exception(size_t) asm(
    "__cxa_allocate_exception");
CLING_EXPORT [[gnu::weak]] void linked_throw(const void** object, const void* type,
                                             void (*destroy)(void*)) asm("__cxa_throw");
CLING_EXPORT
[[gnu::weak]] extern const void* const linked_bad_alloc_table[] asm("_ZTVSt9bad_alloc");
CLING_EXPORT
[[gnu::weak]] extern const void* const linked_exception_table[] asm("_ZTVSt9exception");
}

namespace cling {

namespace {

// A C program that loads a C++ extension has the runtime only among that extension's dependencies.
void* find_near(uintptr_t caller, const char* symbol) {
  // To name dlopen would make the linker warn of it in a static program.
  void* const open = os::is_static_program() ? nullptr : dlsym(RTLD_DEFAULT, "dlopen");
  if (open == nullptr) return nullptr;
  Dl_info module{};
  dladdr(pointer_to(caller), &module);
  for (const char* name : {module.dli_fname, "libstdc++.so.6", "libc++.so.1"}) {
    void* handle = name == nullptr
                       ? nullptr
                       : reinterpret_cast<decltype(&dlopen)>(open)(name, RTLD_LAZY | RTLD_NOLOAD);
    if (handle == nullptr) continue;
    void* found = dlsym(handle, symbol);
    dlclose(handle);
    if (found != nullptr) return found;
  }
  return nullptr;
}

template <class Function>
Function* linked_or_near(Function* linked, uintptr_t caller, const char* symbol) {
  return linked != nullptr ? linked : reinterpret_cast<Function*>(find_near(caller, symbol));
}

std::new_handler find_new_handler(uintptr_t caller) {
  auto* get_handler = linked_or_near(linked_get_new_handler, caller, "_ZSt15get_new_handlerv");
  return get_handler != nullptr ? get_handler() : nullptr;
}

// A program that links its C++ library statically has just the parts that it names. Where bad_alloc
// is missing, no handler can ask for it, and its base will do. Each is a pointer into its table.
void throw_from_parts() {
  const bool is_exact = linked_bad_alloc_table != nullptr;
  const void* const* table = is_exact ? linked_bad_alloc_table : linked_exception_table;
  if (table == nullptr || linked_allocate_exception == nullptr || linked_throw == nullptr) return;
  const void** object = linked_allocate_exception(sizeof(void*));
  *object = table + 2;
  linked_throw(object, table[1], nullptr);
}

void call_handler_or_throw(uintptr_t caller) {
  if (const std::new_handler handler = find_new_handler(caller)) return handler();
  if (auto* raise = linked_or_near(linked_throw_bad_alloc, caller, "_ZSt17__throw_bad_allocv"))
    raise();
  throw_from_parts();
  report::fail([](Text& out) {
    out << "operator new is out of memory, and finds no C++ runtime to throw with";
  });
}

// False if there is none, if it throws, or if we could not catch that.
bool try_new_handler(uintptr_t caller) {
  const std::new_handler handler = linked_personality ? find_new_handler(caller) : nullptr;
  try {
    if (handler != nullptr) handler();
  } catch (...) {
    return false;
  }
  return handler != nullptr;
}

}  // namespace

constinit std::atomic<int> new_mode = 0;

bool handle_failure(OnFailure policy, uintptr_t caller) {
  switch (policy) {
    case OnFailure::kReturnNull:
      return false;
    case OnFailure::kThrow:
      call_handler_or_throw(caller);
      return true;
    case OnFailure::kCallHandler:
      return try_new_handler(caller);
    case OnFailure::kFollowNewMode:
      return new_mode != 0 && try_new_handler(caller);
  }
  __builtin_unreachable();
}

void* call_without_throwing(const NothrowForm& form, bool is_own, size_t size, size_t alignment,
                            uintptr_t caller) {
  if (linked_personality != nullptr) {
    try {
      return form.throwing(size, alignment);
    } catch (...) {
      return nullptr;
    }
  }
  // We cannot catch, but the C++ runtime's own nothrow form can. It calls our throwing one.
  static constinit thread_local bool is_delegating = false;
  if (is_delegating) return nullptr;
  void* theirs = find_near(caller, form.symbol);
  // The program hides its runtime, so whatever its own operator new throws gets past us.
  if (theirs == nullptr) return is_own ? nullptr : form.throwing(size, alignment);
  is_delegating = true;
  // The tag is passed by reference, and never read.
  void* object =
      form.is_aligned
          ? reinterpret_cast<void* (*)(size_t, size_t, const void*)>(theirs)(size, alignment, &form)
          : reinterpret_cast<void* (*)(size_t, const void*)>(theirs)(size, &form);
  is_delegating = false;
  return object;
}

}  // namespace cling
