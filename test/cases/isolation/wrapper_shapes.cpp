// Wrappers that hand the object over in other ways than as a plain result, or that are deep, long
// or oddly framed.
#include <alloca.h>

#include <cstring>

#include "isolation/waves.h"

namespace {

size_t calls;

// Each level does something after its inner call, which is therefore not a tail call.
template <int kDepth>
OPAQUE void* nested_malloc(size_t size) {
  if constexpr (kDepth == 0) {
    return must(malloc(size));
  } else {
    return must(nested_malloc<kDepth - 1>(size));
  }
}

template <int kDepth>
OPAQUE int malloc_into(void** out, size_t size) {
  if constexpr (kDepth == 0) {
    *out = malloc(size);
  } else if (malloc_into<kDepth - 1>(out, size) != 0) {
    return -1;
  }
  calls++;
  return *out ? 0 : -1;
}

OPAQUE void* malloc_by_way_of_parameter(size_t size) {
  void* p = nullptr;
  return malloc_into<1>(&p, size) == 0 ? p : nullptr;
}

// With optimisation it moves its arguments and jumps, so it leaves no frame.
OPAQUE int swapped_malloc_into(size_t size, void** out) { return malloc_into<0>(out, size); }

OPAQUE int array_into(size_t count, size_t size, void** out) {
  return swapped_malloc_into(count * size, out) == 0 ? (calls++, 0) : -1;
}

// The pointer comes back in the second register of a pair, or in memory.
template <size_t kWords>
struct Result {
  size_t error[kWords - 1];
  void* object;
};

template <size_t kWords, int kDepth>
OPAQUE Result<kWords> try_malloc(size_t size) {
  if constexpr (kDepth == 0) {
    void* p = malloc(size);
    return {{p == nullptr}, p};
  } else {
    const Result<kWords> result = try_malloc<kWords, kDepth - 1>(size);
    calls += result.error[0];
    return result;
  }
}

struct Request {
  const char* purpose;
  size_t size;
  void* object;
};

OPAQUE void serve(Request* request) { malloc_into<0>(&request->object, request->size), calls++; }
OPAQUE void serve_and_count(Request* request) { serve(request), calls++; }

inline __attribute__((always_inline)) void* request(void (*server)(Request*), size_t size) {
  Request it{"test", size, nullptr};
  server(&it);
  return it.object;
}

OPAQUE void refuse(int reason) { calls += reason; }

#define EARLY_RETURN                                                        \
  if (__builtin_expect_with_probability(size == __COUNTER__ + GIB, 1, 0.6)) \
    return refuse(__COUNTER__), nullptr;
#define FIVE_TIMES(code) code code code code code

OPAQUE void* choosy_malloc(size_t size) {
  FIVE_TIMES(FIVE_TIMES(EARLY_RETURN))
  return must(nested_malloc<0>(size));
}

// The compiler makes a jump table of the switch.
OPAQUE int accounted_malloc_into(void** out, size_t size) {
  switch (calls % 8) {
#define ACCOUNT(number) \
  case number:          \
    refuse(number);     \
    DISTINCT(number);   \
    break;
    ACCOUNT(0)
    ACCOUNT(1)
    ACCOUNT(2)
    ACCOUNT(3) ACCOUNT(4) ACCOUNT(5) ACCOUNT(6) ACCOUNT(7) default : __builtin_unreachable();
  }
  return malloc_into<0>(out, size) == 0 ? (calls++, 0) : -1;
}

// GCC describes a frame that is both realigned and of variable size with a DWARF expression.
OPAQUE void* realigned_alloca_malloc(size_t size) {
  alignas(256) char frame[256];
  hide(memset(frame, 0x5a, sizeof frame));
  hide(memset(alloca(16 + size % 512), 0x5a, 16));
  return must(malloc(size));
}

}  // namespace

#define THROUGH_PARAMETER(call) (call) ? nullptr : out[i]

CASE(wrapper_nested_8) { EXPECT_APART(nested_malloc<7>(size)); }
CASE(wrapper_nested_25) { EXPECT_APART(nested_malloc<24>(size)); }
CASE(wrapper_with_out_parameter_2) {
  EXPECT_APART(THROUGH_PARAMETER(malloc_into<1>(&out[i], size)));
}
CASE(wrapper_with_out_parameter_9) {
  EXPECT_APART(THROUGH_PARAMETER(malloc_into<8>(&out[i], size)));
}
CASE(wrapper_that_returns_an_out_parameter) { EXPECT_APART(malloc_by_way_of_parameter(size)); }
CASE(wrapper_past_a_jump) { EXPECT_APART(THROUGH_PARAMETER(array_into(1, size, &out[i]))); }
CASE(wrapper_with_result_in_two_registers) { EXPECT_APART(try_malloc<2, 3>(size).object); }
CASE(wrapper_with_result_in_memory) { EXPECT_APART(try_malloc<4, 3>(size).object); }
CASE(wrapper_with_request) { EXPECT_APART(request(serve, size)); }
CASE(wrapper_that_passes_a_request_on) { EXPECT_APART(request(serve_and_count, size)); }
CASE(wrapper_with_25_early_returns) { EXPECT_APART(choosy_malloc(size)); }
CASE(wrapper_with_jump_table) {
  EXPECT_APART(THROUGH_PARAMETER(accounted_malloc_into(&out[i], size)));
}
CASE(wrapper_realigned_with_alloca) { EXPECT_APART(realigned_alloca_malloc(size)); }
