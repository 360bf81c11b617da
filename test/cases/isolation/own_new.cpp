// A program's own operator new is a wrapper like any other.
#include "support/own_new.h"

#include "isolation/waves.h"

CASE(own_new_calling_malloc) {
    warm_up({FILL(operator new(size)), operator delete});
    own_news = 0;
    expect_new_apart();
    CHECK(own_news >= 8 * kMaxWave, "setup: the replacement was not used");
}
