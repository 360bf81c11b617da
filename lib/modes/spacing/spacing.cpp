#include "modes/spacing/spacing.h"

#include <optional>

#include "os/sealed.h"

namespace cling {
namespace {

// The program may use it, so the fast paths need not know which byte it is.
constexpr size_t kSpace = 1;

size_t with_space(size_t size) { return size > heap::kLargestObject ? size : size + kSpace; }

class Spacing final : public Layer {
 public:
  using Layer::Layer;

  bool allows_fast_allocation() const override { return inner().allows_fast_allocation(); }
  bool allows_fast_release() const override { return inner().allows_fast_release(); }

  void* allocate(const Request& request) override {
    Request spaced = request;
    spaced.size = with_space(request.size);
    return inner().allocate(spaced);
  }

  void* reallocate(void* object, size_t size) override {
    return inner().reallocate(object, with_space(size));
  }
};

CLING_SEALED constinit std::optional<Spacing> layer;

}  // namespace

Mode& start_spacing(Mode& inner) {
  heap::fast_padding = kSpace;
  return layer.emplace(inner);
}

}  // namespace cling
