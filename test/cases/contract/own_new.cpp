// The standard defines every other unaligned form in terms of the two that this program replaces.
#include <new>

#include "support/case.h"
#include "support/own_new.h"

#define EXPECT_FORWARDED(code)                                                            \
  do {                                                                                    \
    own_news = own_deletes = 0;                                                           \
    code;                                                                                 \
    CHECK(own_news == 1 && own_deletes == 1, "the replacement is bypassed by %s", #code); \
  } while (0)

CASE(own_new_gets_basic_forms) { EXPECT_FORWARDED(operator delete(must(operator new(40)))); }
CASE(own_new_gets_sized_delete) { EXPECT_FORWARDED(operator delete(must(operator new(40)), 40)); }

CASE(own_new_gets_array_forms) {
  EXPECT_FORWARDED(operator delete[](must(operator new[](40))));
  EXPECT_FORWARDED(operator delete[](must(operator new[](40)), 40));
}

CASE(own_new_gets_nothrow_forms) {
  using std::nothrow;
  EXPECT_FORWARDED(operator delete(must(operator new(40, nothrow)), nothrow));
  EXPECT_FORWARDED(operator delete[](must(operator new[](40, nothrow)), nothrow));
}
