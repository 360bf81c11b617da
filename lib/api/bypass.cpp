#include "api/bypass.h"

#include <malloc.h>

#include <cstdlib>
#include <cstring>
#include <utility>

namespace cling {
namespace {

// The process's functions may be built on ours. What they hand back to us then stays with us.
constinit thread_local bool is_passing_on = false;

class [[nodiscard]] PassingOn {
 public:
  PassingOn() : was_passing_on_(std::exchange(is_passing_on, true)) {}
  ~PassingOn() { is_passing_on = was_passing_on_; }
  PassingOn(const PassingOn&) = delete;
  PassingOn& operator=(const PassingOn&) = delete;

 private:
  const bool was_passing_on_;
};

}  // namespace

bool must_bypass(Bypass bypass) {
  if (bypass == Bypass::kIfUnused) return is_known_to_be_unused() && !is_passing_on;
  if (bypass == Bypass::kNever) return false;
  return !is_process_malloc() || (bypass == Bypass::kUnlessFirstMalloc && is_malloc_wrapped());
}

bool is_foreign_slowly(const void* object) {
  return !is_passing_on && !mode().find(address_of(object));
}

void* allocate_bypassed(Order order) {
  const PassingOn passing_on;
  if (!order.is_aligned())
    return order.is_zeroed ? std::calloc(1, order.size) : std::malloc(order.size);
  // As the C++ library calls it. Not every profiler knows memalign.
  const size_t size = align_up(order.size, order.alignment());
  void* object = size < order.size ? nullptr : aligned_alloc(order.alignment(), size);
  return object != nullptr && order.is_zeroed ? std::memset(object, 0, order.size) : object;
}

void* reallocate_foreign(void* object, size_t size) {
  const PassingOn passing_on;
  return std::realloc(object, size);
}

void release_foreign(void* object) {
  const PassingOn passing_on;
  std::free(object);
}

size_t foreign_size(const void* object) {
  const PassingOn passing_on;
  return malloc_usable_size(const_cast<void*>(object));
}

}  // namespace cling
