// The contract of operator new and operator delete.
#include <cstdlib>
#include <initializer_list>
#include <new>

#include "support/case.h"

namespace {

template <class Call>
bool throws_bad_alloc(Call call) {
  try {
    hide(call());
  } catch (const std::bad_alloc&) {
    return true;
  }
  return false;
}

constexpr std::align_val_t kWide{256};
using NewForm = void* (*)(size_t);

const NewForm kThrowingForms[] = {
    [](size_t n) { return operator new(n); },
    [](size_t n) { return operator new[](n); },
    [](size_t n) { return operator new(n, kWide); },
    [](size_t n) { return operator new[](n, kWide); },
};
const NewForm kNothrowForms[] = {
    [](size_t n) { return operator new(n, std::nothrow); },
    [](size_t n) { return operator new[](n, std::nothrow); },
    [](size_t n) { return operator new(n, kWide, std::nothrow); },
    [](size_t n) { return operator new[](n, kWide, std::nothrow); },
};

// Also proves that the delete form really frees: a leak would make 256 MiB resident.
template <class New, class Delete>
void expect_pair(size_t alignment, New make, Delete drop) {
  for (size_t size : {size_t{0}, size_t{16}, size_t{1000}, 20 * KIB, MIB}) {
    void *a = must(make(size)), *b = must(make(size));
    CHECK(a != b, "two live objects of %zu bytes share an address", size);
    CHECK(!size || (is_aligned(a, alignment) && is_aligned(b, alignment)),
          "%zu bytes are not aligned to %zu", size, alignment);
    paint(a, size, 1), paint(b, size, 2);
    CHECK(is_painted(a, size, 1), "two objects of %zu bytes overlap", size);
    drop(a, size), drop(b, size), drop(hide(nullptr), size);
  }
  size_t before = rss();
  for (int i = 0; i < 64 * 1024; i++) {
    void* p = must(make(4 * KIB));
    touch_pages(p, 4 * KIB);
    drop(p, 4 * KIB);
  }
  CHECK(rss() < before + 128 * MIB, "delete does not free");
}

#define PAIR(alignment, make, drop)              \
  expect_pair(                                   \
      alignment, [&](size_t n) { return make; }, \
      [&](void* p, [[maybe_unused]] size_t n) { drop; })

int handler_calls;

}  // namespace

CASE(new_plain) {
  PAIR(16, operator new(n), operator delete(p));
  PAIR(16, operator new[](n), operator delete[](p));
}

CASE(new_nothrow) {
  PAIR(16, operator new(n, std::nothrow), operator delete(p, std::nothrow));
  PAIR(16, operator new[](n, std::nothrow), operator delete[](p, std::nothrow));
}

CASE(new_sized_delete) {
  PAIR(16, operator new(n), operator delete(p, n));
  PAIR(16, operator new[](n), operator delete[](p, n));
}

CASE(new_aligned) {
  for (size_t alignment : {size_t{32}, 4 * KIB}) {
    std::align_val_t a{alignment};
    PAIR(alignment, operator new(n, a), operator delete(p, a));
    PAIR(alignment, operator new[](n, a), operator delete[](p, a));
    PAIR(alignment, operator new(n, a), operator delete(p, n, a));
    PAIR(alignment, operator new[](n, a), operator delete[](p, n, a));
    PAIR(alignment, operator new(n, a, std::nothrow), operator delete(p, a, std::nothrow));
    PAIR(alignment, operator new[](n, a, std::nothrow), operator delete[](p, a, std::nothrow));
  }
}

// Undefined on paper, but shipped programs do it and glibc does not mind.
CASE(new_mixes_with_malloc) {
  PAIR(16, operator new(n), free(p));
  PAIR(16, malloc(n), operator delete(p));
  PAIR(16, operator new[](n), operator delete(p));
}

// These sizes stay clear of SIZE_MAX, where libstdc++'s own aligned new wraps around.
CASE(new_throws_bad_alloc) {
  for (size_t size : {SIZE_MAX - 4095, SIZE_MAX / 2, size_t{1} << 56})
    for (NewForm form : kThrowingForms)
      CHECK(throws_bad_alloc([=] { return form(hide_size(size)); }), "%#zx bytes: no throw", size);
}

CASE(new_nothrow_returns_null) {
  for (size_t size : {SIZE_MAX - 4095, SIZE_MAX / 2, size_t{1} << 56})
    for (NewForm form : kNothrowForms)
      CHECK(!hide(form(hide_size(size))), "%#zx bytes succeeded", size);
}

CASE(new_handler_is_retried) {
  auto expect_three_calls = [](auto fails) {
    handler_calls = 0;
    std::set_new_handler([] {
      free(must(malloc(100)));
      if (++handler_calls == 3) std::set_new_handler(nullptr);
    });
    CHECK(fails(), "an impossible size succeeded");
    CHECK(handler_calls == 3, "the handler ran %d times, not 3", handler_calls);
  };
  size_t size = hide_size(SIZE_MAX / 2);
  for (NewForm form : kThrowingForms)
    expect_three_calls([=] { return throws_bad_alloc([=] { return form(size); }); });
  for (NewForm form : kNothrowForms) expect_three_calls([=] { return !hide(form(size)); });
}

CASE(new_handler_may_throw) {
  std::set_new_handler([] {
    handler_calls++;
    throw std::bad_alloc();
  });
  size_t size = hide_size(SIZE_MAX / 2);
  for (NewForm form : kThrowingForms)
    CHECK(throws_bad_alloc([=] { return form(size); }), "no throw");
  for (NewForm form : kNothrowForms) CHECK(!hide(form(size)), "an impossible size succeeded");
  CHECK(handler_calls == 8, "the handler ran %d times, not 8", handler_calls);
}
