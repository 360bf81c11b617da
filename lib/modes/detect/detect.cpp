#include "modes/detect/detect.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "guard/faults.h"
#include "modes/detect/aliases.h"
#include "modes/detect/fork_copy.h"
#include "modes/detect/own_pages.h"
#include "modes/detect/reclaimer.h"
#include "os/sealed.h"
#include "scan/scanner.h"
#include "support/health.h"
#include "support/layout.h"

namespace cling::detect {
namespace {

using guard::StackId;
using guard::stored_stacks;
using guard::Tracked;

// What changes, and so cannot be sealed with the mode. It lies in the meta-heap.
struct State {
  Aliases aliases;
  OwnPages own_pages;
  Reclaimer reclaimer{aliases, own_pages};
  std::atomic<bool> has_spoken = false;
};

// An object gets an alias, or else pages of its own, or else a plain slot of its site's pool.
class Detect final : public Mode, public guard::Tracker {
 public:
  explicit Detect(State& state)
      : aliases_(state.aliases),
        own_pages_(state.own_pages),
        reclaimer_(state.reclaimer),
        has_spoken_(state.has_spoken) {
    layout.aliases = &aliases_;
    layout.stored_stacks = &stored_stacks;
    if (!aliases_.is_usable())
      say_what_is_covered("no guard regions on shared memory (Linux 6.15)");
  }

  void* allocate(const Request& request) override {
    if (request.size > heap::kLargestObject) return nullptr;
    map_views_in_child();
    const StackId stack = stored_stacks.add_current(request.site);
    if (void* object = stack != 0 ? allocate_tracked(request, stack) : nullptr) [[likely]]
      return object;
    stored_stacks.drop(stack);
    void* object = heap::allocate(request);
    if (object == nullptr) return nullptr;
    ++health.unchecked_objects;
    say_what_is_covered("no room for more aliases or stacks");
    return object;
  }

  void release(void* pointer) override {
    const std::optional<Tracked> object = find_tracked(address_of(pointer));
    if (!object) return heap::release(pointer);
    if (!object->check_live(pointer, Operation::kFree)) return;
    map_views_in_child();
    const StackId stack = stored_stacks.add_current();
    reclaimer_.add(is_aliased(*object) ? aliases_.release(*object, stack)
                                       : own_pages_.release(*object, stack));
  }

  report::Object inspect(const void* pointer, Operation operation) override {
    const std::optional<Tracked> object = find_tracked(address_of(pointer));
    if (!object) return Mode::inspect(pointer, operation);
    return object->check_live(pointer, operation) ? object->object() : report::Object{};
  }

  void* reallocate(void* pointer, size_t size) override {
    const std::optional<Tracked> object = find_tracked(address_of(pointer));
    if (!object) return heap::reallocate(pointer, size);
    if (!object->check_live(pointer, Operation::kRealloc)) return replace_freed(pointer, size);
    if (size > heap::kLargestObject) return nullptr;
    if (std::min(size, object->size) > heap::kLargestSlot) return reallocate_range(*object, size);
    if (is_aliased(*object) ? aliases_.resize(*object, size) : OwnPages::resize(*object, size))
      return pointer;
    return reallocate_by_moving(pointer, size);
  }

  std::optional<report::Object> find(uintptr_t address) override {
    const std::optional<Tracked> object = find_tracked(address);
    return object ? object->object() : Mode::find(address);
  }

  size_t collect() override {
    map_views_in_child();
    scan::wipe_dead_frames();
    return reclaimer_.scan();
  }

  bool trim() override {
    collect();
    const bool had_shared_pages = aliases_.trim();
    return Mode::trim() || had_shared_pages;
  }

  heap::Census census(heap::Effort effort) override {
    heap::Census census = heap::take_census(
        effort, [](heap::Bucket& bucket, heap::Census& its) { OwnPages::correct(bucket, its); });
    aliases_.add_to(census);
    return census;
  }

  void prepare_fork() override {
    map_views_in_child();
    for (os::Lock* lock : locks()) lock->lock_for_fork();
  }

  void before_fork() override {
    if (aliases_.address_bytes() != 0) copy_for_fork(aliases_);
  }

  void finish_fork(bool is_child) override {
    finish_fork_copy(is_child);
    for (os::Lock* lock : locks()) lock->unlock_after_fork();
  }

  // Nothing for what only the pool heap can know.
  std::optional<Tracked> find_tracked(uintptr_t address) const override {
    return is_aliased(address) ? aliases_.find(address) : OwnPages::find(address);
  }

  void set_origin(const Tracked& object, guard::Origin origin) override {
    is_aliased(object) ? aliases_.set_origin(object, origin) : OwnPages::set_origin(object, origin);
  }

  void for_each_live(Visitor visit) const override {
    aliases_.for_each_live(visit);
    own_pages_.for_each_live(visit);
  }

  void for_each_area(Callback<void(Extent)> visit) const override {
    aliases_.for_each_excluded(visit);
  }

  bool handle_fault(const Access& access) {
    const std::optional<Tracked> object = find_tracked(access.address);
    if (!object) return false;
    if (map_views_in_child()) return true;
    return object->handle_fault(access, is_aliased(*object) ? aliases_.pages_to_open(access)
                                                            : OwnPages::pages_to_open(*object));
  }

 private:
  std::array<os::Lock*, 4> locks() {
    return {&scan::lock(), &aliases_.lock(), &own_pages_.lock(), &stored_stacks.lock()};
  }

  // A child that was forked with no handlers, as by _Fork, first learns of it here.
  bool map_views_in_child() {
    if (aliases_.is_mapped()) [[likely]]
      return false;
    aliases_.adopt_copies();
    return true;
  }

  static bool is_aliased(uintptr_t address) { return heap::block_map.find(address) == nullptr; }
  static bool is_aliased(const Tracked& object) { return is_aliased(object.address); }

  void* allocate_tracked(const Request& request, StackId stack) {
    if (aliases_.is_usable() && shape_for(request.size, request.alignment)) {
      void* object = aliases_.allocate(request, stack);
      if (object == nullptr && reclaimer_.scan_early()) object = aliases_.allocate(request, stack);
      if (object != nullptr) return object;
    }
    if (own_pages_.refuses(request.size)) return nullptr;
    void* object = own_pages_.allocate(request, stack);
    if (object != nullptr || !could_scan_serve(request.size, request.alignment)) return object;
    return reclaimer_.scan() != 0 ? own_pages_.allocate(request, stack) : nullptr;
  }

  void* reallocate_range(const Tracked& object, size_t size) {
    const auto resize = [&] {
      return own_pages_.resize_or_copy(object, size,
                                       stored_stacks.add_current(object.object().site));
    };
    void* resized = resize();
    if (resized == nullptr && could_scan_serve(size, heap::kMinimumAlignment) && collect() != 0)
      resized = resize();
    if (resized != nullptr && address_of(resized) != object.address)
      release(pointer_to(object.address));
    return resized;
  }

  void say_what_is_covered(std::string_view reason) {
    if (has_spoken_.exchange(true)) return;
    report::warn([&](Text& out) {
      out << "detect has " << reason << ". It checks large objects and up to "
          << OwnPages::most_small_objects()
          << " live small ones; the rest have the protection of mode=pool.";
    });
  }

  Aliases& aliases_;
  OwnPages& own_pages_;
  Reclaimer& reclaimer_;
  std::atomic<bool>& has_spoken_;
};

CLING_SEALED constinit std::optional<Detect> detect;

}  // namespace

Mode& start() {
  scan::prepare();
  heap::block_map.seal_root();
  auto* state = meta_heap::create<State>();
  if (state == nullptr) {
    Text() << "cling: there is no memory to start mode=detect\n";
    os::exit(1);
  }
  guard::tracker = &detect.emplace(*state);
  guard::watch_faults([](const Access& access) { return detect->handle_fault(access); });
  return *detect;
}

}  // namespace cling::detect
