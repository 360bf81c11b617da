#include "modes/zero_on_free/zero_on_free.h"

#include <algorithm>
#include <optional>

#include "heap/contents.h"
#include "modes/zero_on_free/wipe.h"
#include "os/sealed.h"

namespace cling {
namespace {

class ZeroOnFree final : public Layer {
 public:
  using Layer::Layer;

  void* allocate(const Request& request) override {
    // Zeroing would hide a write, and memory that passes the check needs none.
    Request unzeroed = request;
    unzeroed.is_zeroed = false;
    void* object = inner().allocate(unzeroed);
    if (object != nullptr) check_wiped(inner().inspect(object, Operation::kUsableSize));
    return object;
  }

  void release(void* object) override {
    const Extent bytes =
        Extent::at(address_of(object), inner().inspect(object, Operation::kFree).size);
    will_wipe(bytes);
    wipe(bytes);
    inner().release(object);
  }

  // The inner mode's would free what it moves from, or cuts off, without wiping it.
  void* reallocate(void* object, size_t size) override {
    const report::Object old = inner().inspect(object, Operation::kRealloc);
    if (old.address == 0) return replace_freed(object, size);
    if (heap::stays_in_place(size, old.size)) return object;
    void* moved = heap::move_with_room(
        size, old.size, [&](size_t room) { return allocate({.site = old.site, .size = room}); });
    if (moved == nullptr) return nullptr;
    heap::move_contents(moved, object, std::min(size, old.size));
    did_copy_to(Extent::at(address_of(moved), std::min(size, old.size)));
    release(object);
    return moved;
  }
};

CLING_SEALED constinit std::optional<ZeroOnFree> layer;

}  // namespace

Mode& start_zero_on_free(Mode& inner) { return layer.emplace(inner); }

}  // namespace cling
