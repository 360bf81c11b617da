#include "modes/detect/detect.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "guard/faults.h"
#include "guard/patterns.h"
#include "modes/detect/aliases.h"
#include "modes/detect/fork_copy.h"
#include "modes/detect/overrun.h"
#include "modes/detect/own_pages.h"
#include "modes/detect/reclaimer.h"
#include "os/sealed.h"
#include "report/bad_access.h"
#include "scan/scanner.h"
#include "support/health.h"
#include "support/layout.h"

namespace cling::detect {
namespace {

using guard::StackId;
using guard::stored_stacks;
using guard::Tracked;
using Placing = OwnPages::Placing;

// What changes, and so cannot be sealed with the mode. It lies in the meta-heap.
struct State {
  Aliases aliases;
  OwnPages own_pages;
  Reclaimer reclaimer{aliases, own_pages};
  std::atomic<bool> has_spoken = false;
};

void fill(void* object, size_t from, size_t to) {
  if (from < to) guard::fill_uninitialised({address_of(object) + from, address_of(object) + to});
}

void* unless_uninitialised(void* pointer) {
  if (guard::is_uninitialised(address_of(pointer)))
    report::uninitialised_pointer(address_of(pointer));
  return pointer;
}

// An object that the fence budget chooses gets pages of its own. Any other gets an alias, or else
// such pages, or else a plain slot of its site's pool.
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
    Request wanted = request;
    // That layer checks that a new object holds zeroes. It never asks for a realloc.
    wanted.is_zeroed |= options.zero_on_free == true;
    void* object = place(wanted, stored_stacks.add_current(request.site), Placing::kTight);
    if (object != nullptr && !wanted.is_zeroed) fill(object, 0, request.size);
    return object;
  }

  void release(void* pointer) override {
    const std::optional<Tracked> object = find_tracked(address_of(pointer));
    if (!object) return heap::release(unless_uninitialised(pointer));
    if (!object->check_live(pointer, Operation::kFree)) return;
    // Its canaries arrive while the stack is walked.
    __builtin_prefetch(pointer_to(object->address - 1));
    __builtin_prefetch(pointer_to(object->bytes().end));
    const StackId stack = stored_stacks.add_current();
    check_canary(*object);
    revoke(*object, stack);
  }

  report::Object inspect(const void* pointer, Operation operation) override {
    const std::optional<Tracked> object = find_tracked(address_of(pointer));
    if (!object) return Mode::inspect(pointer, operation);
    return object->check_live(pointer, operation) ? object->object() : report::Object{};
  }

  void* reallocate(void* pointer, size_t size) override {
    const std::optional<Tracked> object = find_tracked(address_of(pointer));
    if (!object) return heap::reallocate(unless_uninitialised(pointer), size);
    if (!object->check_live(pointer, Operation::kRealloc)) return replace_freed(pointer, size);
    if (size > heap::kLargestObject) return nullptr;
    check_canary(*object);
    void* resized = resize(*object, size);
    if (resized != nullptr) fill(resized, object->size, size);
    return resized;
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

  void at_exit() override {
    own_pages_.check_at_exit();
    aliases_.check_at_exit();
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

  void for_each_live(Visitor visit) const override {
    aliases_.for_each_live(visit);
    own_pages_.for_each_live(visit);
  }

  void for_each_area(Callback<void(Extent)> visit) const override {
    aliases_.for_each_excluded(visit);
  }

  bool handle_fault(const Access& access) {
    const std::optional<Tracked> holder = find_tracked(access.address);
    const bool is_in_view = aliases_.holds(access.address);
    if (is_in_view && map_views_in_child()) return true;
    const std::optional<Tracked> culprit = find_overrun(*this, aliases_, access, holder);
    if (!culprit && !holder) return false;
    const Extent pages =
        is_in_view ? aliases_.pages_to_open(access) : OwnPages::pages_to_open(access);
    if (!culprit) return holder->handle_fault(access, pages);
    culprit->handle_overflow(access, pages);
    return true;
  }

 private:
  void annotate(const Tracked& object) override {
    is_aliased(object) ? aliases_.annotate(object) : OwnPages::annotate(object);
  }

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

  // Takes over the reference to `stack`. `placing` is for an object that is not chosen.
  void* place(const Request& request, StackId stack, Placing placing) {
    if (void* object = stack != 0 ? place_tracked(request, stack, placing) : nullptr) [[likely]]
      return object;
    stored_stacks.drop(stack);
    void* object = heap::allocate(request);
    if (object == nullptr) return nullptr;
    ++health.unchecked_objects;
    say_what_is_covered("no room for more aliases or stacks");
    return object;
  }

  void* place_tracked(const Request& request, StackId stack, Placing placing) {
    if (own_pages_.budget().chooses(request.site)) [[unlikely]] {
      if (void* object = own_pages_.allocate(request, stack, Placing::kChosen)) return object;
    }
    if (aliases_.is_usable() && shape_for(request.size, request.alignment)) {
      void* object = aliases_.allocate(request, stack);
      if (object == nullptr && reclaimer_.scan_early()) object = aliases_.allocate(request, stack);
      if (object != nullptr) return object;
    }
    if (own_pages_.refuses(request.size)) return nullptr;
    void* object = own_pages_.allocate(request, stack, placing);
    if (object != nullptr || !could_scan_serve(request.size, request.alignment)) return object;
    return reclaimer_.scan() != 0 ? own_pages_.allocate(request, stack, placing) : nullptr;
  }

  void check_canary(const Tracked& object) {
    map_views_in_child();
    is_aliased(object) ? aliases_.check_canary(object) : OwnPages::check_canary(object);
  }

  void revoke(const Tracked& object, StackId stack) {
    reclaimer_.add(is_aliased(object) ? aliases_.release(object, stack)
                                      : own_pages_.release(object, stack));
  }

  // Only a move can keep an object against its fence. That is worth a site's first few copies.
  void* resize(const Tracked& object, size_t size) {
    const Site site = object.object().site;
    const size_t kept = std::min(size, object.size);
    const bool moves = kept <= kMiB && size != object.size && own_pages_.budget().is_new(site);
    if (!moves &&
        (is_aliased(object) ? aliases_.resize(object, size) : own_pages_.resize(object, size)))
      return pointer_to(object.address);

    // It serves as the stack of the free too.
    StackId stack = stored_stacks.add_current(site);
    if (stack == 0) stack = stored_stacks.share(object.allocation);
    void* resized = nullptr;
    if (!moves && kept > heap::kLargestSlot) {
      resized = own_pages_.resize_or_copy(object, size, stack);
      if (resized == nullptr && could_scan_serve(size, heap::kMinimumAlignment) && collect() != 0)
        resized = own_pages_.resize_or_copy(object, size, stack);
    } else {
      resized = place({.site = site, .size = size}, stored_stacks.share(stack), Placing::kGrowing);
      if (resized != nullptr) std::memcpy(resized, pointer_to(object.address), kept);
    }
    if (resized != nullptr && address_of(resized) != object.address)
      revoke(object, stack);
    else
      stored_stacks.drop(stack);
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
