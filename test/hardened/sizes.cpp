// A sized delete or free must state what the object was asked for with.
#include <dlfcn.h>
#include <sys/resource.h>

#include <cstring>
#include <new>

#include "hardened/support.h"

namespace {

using std::align_val_t;

constexpr const char* kInvalid = "cling: invalid-free: ";
constexpr Sizes kSizes = {1, 24, 120, 500, 20'000, 100'000, 2 * MIB};

// This libc may not declare them.
void free_with_size(void* object, size_t size) {
  reinterpret_cast<void (*)(void*, size_t)>(dlsym(RTLD_DEFAULT, "free_sized"))(object, size);
}

void free_with_both(void* object, size_t alignment, size_t size) {
  reinterpret_cast<void (*)(void*, size_t, size_t)>(dlsym(RTLD_DEFAULT, "free_aligned_sized"))(
      object, alignment, size);
}

using Form = void (*)(size_t asked, size_t stated);
constexpr Form kPlainForms[] = {
    [](size_t asked, size_t stated) { operator delete(hide(operator new(asked)), stated); },
    [](size_t asked, size_t stated) { operator delete[](hide(operator new[](asked)), stated); },
    [](size_t asked, size_t stated) { free_with_size(allocate(asked), stated); },
    [](size_t asked, size_t stated) { free_with_size(realloc(allocate(30), asked), stated); },
};

using AlignedForm = void (*)(size_t size, size_t asked, size_t stated_size, size_t stated);
constexpr AlignedForm kAlignedForms[] = {
    [](size_t size, size_t asked, size_t stated_size, size_t stated) {
      operator delete(hide(operator new(size, align_val_t{asked})), stated_size,
                      align_val_t{stated});
    },
    [](size_t size, size_t asked, size_t stated_size, size_t stated) {
      operator delete[](hide(operator new[](size, align_val_t{asked})), stated_size,
                        align_val_t{stated});
    },
    [](size_t size, size_t asked, size_t stated_size, size_t stated) {
      free_with_both(must(aligned_alloc(asked, size)), stated, stated_size);
    },
};

}  // namespace

CASE(wrong_size_is_reported_to_the_byte) {
  for (const size_t size : kSizes) {
    for (const size_t stated : {size + 1, size / 2 + 2, size * 3}) {
      for (const Form form : kPlainForms)
        expect_in(expect_report(kInvalid, [=] { form(size, stated); }), "%zu-byte object", size);
      for (const AlignedForm form : kAlignedForms)
        expect_report(kInvalid, [=] { form(size, 64, stated + 64, 64); });
    }
  }
}

CASE(wrong_alignment_is_reported) {
  for (const size_t size : Sizes{64, 8192, 100 * KIB, 2 * MIB}) {
    for (const AlignedForm form : kAlignedForms) {
      for (const size_t stated : Sizes{8, 32, 128, 4096})
        expect_report(kInvalid, [=] { form(size, 64, size, stated); });
      expect_report(kInvalid, [=] { form(size, 8, size, 64); });
    }
    expect_report(kInvalid, [=] { free_with_size(must(aligned_alloc(64, size)), size); });
  }
}

CASE(right_figures_are_accepted) {
  // Enough rounds for slots to pass between aligned objects and others.
  in_child([] {
    for (int round = 0; round < 200; ++round) {
      for (const size_t size : Sizes{0, 1, 24, 56, 120, 500, 20'000, 100'000}) {
        for (const Form form : kPlainForms) form(size, size);
        for (const AlignedForm form : kAlignedForms)
          for (const size_t alignment : Sizes{8, 16, 64, 4096})
            form(size, alignment, size, alignment);
        free_with_size(realloc(must(aligned_alloc(64, size + 8)), size + 9), size + 9);
      }
    }
    free_with_size(nullptr, 5);
  });
}

// What the operator new of a library with a private C++ runtime asks for.
CASE(sizes_that_another_operator_new_rounds_are_accepted) {
  operator delete(allocate(1), size_t{0});
  operator delete(must(aligned_alloc(64, 128)), 100, align_val_t{64});
  expect_report(kInvalid,
                [] { operator delete(must(aligned_alloc(64, 128)), 60, align_val_t{64}); });
}

CASE(sampled_object_has_its_size_checked) {
  restart_with_option("sample=1");
  kPlainForms[0](40, 40);
  expect_report(kInvalid, [] { kPlainForms[0](40, 32); });
}

CASE(check_sizes_may_be_off) {
  restart_with_option("check_sizes=0");
  in_child([] {
    for (const Form form : kPlainForms) form(24, 8);
    for (const AlignedForm form : kAlignedForms) form(128, 64, 64, 128);
  });
}

// At this limit the heap can neither grow nor open a guard that mprotect has made.
CASE(realloc_and_free_work_when_memory_is_exhausted) {
  void* aligned = must(aligned_alloc(16 * KIB, 2000));
  char* shrunk = allocate(MIB);
  char* freed = static_cast<char*>(memset(allocate(MIB), 'x', MIB));
  free_with_size(nullptr, 0);
  rlimit bounds{};
  getrlimit(RLIMIT_DATA, &bounds);
  bounds.rlim_cur = kPage;
  CHECK(setrlimit(RLIMIT_DATA, &bounds) == 0, "setup: cannot set a limit");
  for (size_t count = 0; hide(malloc(1900)) != nullptr; ++count)
    CHECK(count < 100'000, "setup: the limit has no effect");

  free_with_size(must(realloc(aligned, 2000)), 2000);
  free_with_size(must(realloc(shrunk, 600 * KIB)), 600 * KIB);
  free(hide(freed));
  CHECK(!is_readable(freed) || is_zero(freed, MIB), "a freed object has kept its bytes");
}
